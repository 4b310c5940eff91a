//! `beckon hold`: the process that owns an ACP agent's pipes.
//!
//! It journals both directions, and passes on one reply for each of the agent's requests. It serves one client at a
//! time, to the end of its connection. So when a new client's empty line is acknowledged, all that an earlier one sent
//! is in the journal.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::{
        fs::OpenOptionsExt,
        net::{UnixListener, UnixStream},
        process::ExitStatusExt,
    },
    path::Path,
    process::{ChildStdin, ChildStdout, Command, ExitCode, Stdio},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::journal::{self, Fault, JournalLine, MAX_FRAME_BYTES};

/// Later faults are not recorded, so an agent that prints nothing else fills no disk.
const MAX_FAULTS: usize = 20;
/// How long the output of an agent that has exited is still read. Its own children may keep the pipe open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
const FIRST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// As much of a frame as the holder needs.
#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<String>,
}

/// A frame on its way to the agent.
struct Outgoing {
    line: String,
    replies_to: Option<Value>,
}

struct Holder {
    journal: File,
    /// The ids of the agent's requests that have no reply.
    open: Vec<Value>,
    faults: usize,
    to_agent: mpsc::Sender<Outgoing>,
}

impl Holder {
    /// With a gap in the journal, an answer could reach the wrong request. So a failure ends the session.
    fn record(&mut self, record: &JournalLine) {
        let mut line = serde_json::to_vec(record).expect("a record is plain data");
        line.push(b'\n');
        if let Err(error) = self.journal.write_all(&line) {
            eprintln!("beckon: cannot write the agent's journal, so it was ended: {error}");
            std::process::exit(1);
        }
    }

    fn fault(&mut self, fault: Fault) {
        self.faults += 1;
        if self.faults <= MAX_FAULTS {
            self.record(&JournalLine::Fault(fault));
        }
    }

    fn hear_agent(&mut self, line: &[u8]) {
        let frame = str::from_utf8(line).ok().map(str::trim);
        if frame == Some("") {
            return;
        }
        let envelope = frame.and_then(|it| serde_json::from_str::<Envelope>(it).ok());
        let (Some(frame), Some(envelope)) = (frame, envelope) else {
            return self.fault(Fault::not_json(line));
        };
        self.record(&JournalLine::Agent(frame.to_owned()));
        match (envelope.method.as_deref(), envelope.id) {
            (Some(_), Some(id)) => self.open.push(id),
            // Replied to here, so that no answer which is already on its way can follow.
            (Some("$/cancel_request"), None) => {
                let frame: Value = serde_json::from_str(frame).unwrap_or_default();
                let error = json!({"code": -32800, "message": "Request cancelled"});
                let id = &frame["params"]["requestId"];
                self.hear_client(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string());
            }
            _ => {}
        }
    }

    /// Says whether the frame was taken.
    fn hear_client(&mut self, line: String) -> bool {
        let Ok(Envelope { id, method }) = serde_json::from_str(&line) else {
            return false;
        };
        let replies_to = id.filter(|_| method.is_none());
        if method.is_none() {
            let is_its = |open: &Value| Some(open) == replies_to.as_ref();
            let Some(place) = self.open.iter().position(is_its) else {
                return false;
            };
            self.open.remove(place);
        }
        self.record(&JournalLine::Client(line.clone()));
        // An agent that has closed its input reads nothing more, and no record will say that it did.
        let _ = self.to_agent.send(Outgoing { line, replies_to });
        true
    }
}

/// The command line on which `beckon` holds this program. The program's own arguments follow.
pub fn command_line(beckon: &Path, dir: &Path, program: &Path) -> Vec<String> {
    let words = [beckon, "hold".as_ref(), dir, "--".as_ref(), program];
    words.map(|word| word.display().to_string()).into()
}

/// The program that a command line holds, if it is a holder's.
pub fn program_of(argv: &[OsString]) -> Option<&Path> {
    match argv {
        [_, hold, _, dashes, program, ..] if hold == "hold" && dashes == "--" => {
            Some(Path::new(program))
        }
        _ => None,
    }
}

/// Runs the agent, and ends as it does.
pub fn run(dir: &Path, argv: &[String]) -> Result<ExitCode> {
    let (program, args) = argv.split_first().context("there is no program to run")?;
    let journal = File::options()
        .append(true)
        .create_new(true)
        .mode(0o600)
        .open(dir.join(journal::FILE))
        .context("cannot make the agent's journal")?;
    let (to_agent, outgoing) = mpsc::channel();
    let mut holder = Holder {
        journal,
        open: Vec::new(),
        faults: 0,
        to_agent,
    };
    let run = format!("{:08x}", rand::random::<u32>());
    holder.record(&JournalLine::Started { run });
    let holder = Arc::new(Mutex::new(holder));

    let listener = UnixListener::bind(dir.join(journal::SOCKET))?;
    let mut agent = Command::new(program)
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    let input = agent.stdin.take().expect("stdin is piped");
    let output = agent.stdout.take().expect("stdout is piped");

    let for_writer = holder.clone();
    thread::spawn(move || write_to_agent(&for_writer, input, outgoing));
    let for_clients = holder.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // A client that has gone is followed by the next.
            let _ = serve(&for_clients, &client);
        }
    });
    let (drained, is_drained) = mpsc::channel();
    thread::spawn(move || {
        let _ = read_agent(&holder, output);
        let _ = drained.send(());
        // This process ends first if the agent has merely exited.
        thread::sleep(DRAIN_TIMEOUT);
        holder
            .lock()
            .record(&JournalLine::Fault(Fault::OutputClosed));
    });

    let status = agent.wait()?;
    let _ = is_drained.recv_timeout(DRAIN_TIMEOUT);
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}

/// The next line with its end, or the start of one that is too long. Empty at the end of the input.
fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    let mut limited = reader.take(MAX_FRAME_BYTES as u64 + 1);
    limited.read_until(b'\n', &mut line)?;
    Ok(line)
}

fn read_agent(holder: &Mutex<Holder>, output: ChildStdout) -> io::Result<()> {
    let mut reader = BufReader::new(output);
    loop {
        let line = read_line(&mut reader)?;
        if line.is_empty() {
            return Ok(());
        }
        if line.len() > MAX_FRAME_BYTES && !line.ends_with(b"\n") {
            drop(line);
            holder.lock().fault(Fault::TooLong);
            reader.skip_until(b'\n')?;
        } else {
            holder.lock().hear_agent(&line);
        }
    }
}

fn write_to_agent(
    holder: &Mutex<Holder>,
    mut input: ChildStdin,
    outgoing: mpsc::Receiver<Outgoing>,
) -> io::Result<()> {
    for Outgoing { line, replies_to } in outgoing {
        input.write_all((line + "\n").as_bytes())?;
        let Some(id) = replies_to else { continue };
        let mut pause = FIRST_POLL;
        while rustix::io::ioctl_fionread(&input)? > 0 {
            thread::sleep(pause);
            pause = LONGEST_POLL.min(pause * 2);
        }
        holder.lock().record(&JournalLine::Read(id));
    }
    Ok(())
}

fn serve(holder: &Mutex<Holder>, mut client: &UnixStream) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    loop {
        let mut line = read_line(&mut reader)?;
        // What a killed client left half written is dropped.
        if line.pop() != Some(b'\n') {
            return Ok(());
        }
        let line = String::from_utf8(line).map_err(io::Error::other)?;
        let is_taken = line.is_empty() || holder.lock().hear_client(line);
        let word = if is_taken {
            journal::TAKEN
        } else {
            journal::CLOSED
        };
        client.write_all(format!("{word}\n").as_bytes())?;
    }
}
