//! Machines in network namespaces of their own, joined by veth. None has a route to anything else.

use std::{
    ffi::OsStr,
    fs::File,
    io::{BufRead, BufReader},
    net::TcpListener,
    os::fd::AsFd,
    process::{Child, Command, Stdio},
    sync::Arc,
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// A network namespace, which lasts as long as any clone of this.
#[derive(Clone)]
pub struct Host(Arc<Holder>);

/// A process that only keeps the namespace there.
struct Holder(Child);

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A veth pair.
pub struct Cable {
    first: Host,
    name: String,
    /// The address of each end.
    pub addresses: [String; 2],
}

impl Host {
    /// One that has only loopback.
    pub fn start() -> Self {
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", "echo; exec cat"]);
        let mut holder = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let ready = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(
            ready.is_some(),
            "cannot make a network namespace: use scripts/test"
        );
        let host = Self(Arc::new(Holder(holder)));
        host.ip("link set lo up");
        host
    }

    fn namespace(&self) -> String {
        format!("/proc/{}/ns/net", self.0.0.id())
    }

    /// A command that runs on it.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/usr/bin/nsenter");
        command
            .arg(format!("--net={}", self.namespace()))
            .arg(program);
        command
    }

    /// Runs one of iproute2's programs on it, and gives what that prints.
    pub fn run(&self, program: &str, args: &str) -> String {
        let mut command = self.command(program);
        let output = command
            .env("PATH", "/usr/sbin:/sbin:/usr/bin:/bin")
            .args(args.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{program} {args}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs `ip` on it.
    pub fn ip(&self, args: &str) {
        self.run("ip", args);
    }

    /// A listener on its loopback, for a server in this process.
    pub fn listen(&self) -> TcpListener {
        let namespace = File::open(self.namespace()).unwrap();
        let bind = move || {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            TcpListener::bind("127.0.0.1:0").unwrap()
        };
        std::thread::spawn(bind).join().unwrap()
    }

    /// Joins it to another, as `10.9.SUBNET.1` and `10.9.SUBNET.2`.
    pub fn connect(&self, other: &Self, subnet: u8) -> Cable {
        let name = format!("lan{subnet}");
        let peer = other.0.0.id();
        self.ip(&format!(
            "link add name {name} type veth peer name {name} netns {peer}"
        ));
        let addresses = [1, 2].map(|end| format!("10.9.{subnet}.{end}"));
        for (host, address) in [self, other].into_iter().zip(&addresses) {
            host.ip(&format!("address add {address}/24 dev {name}"));
            host.ip(&format!("link set {name} up"));
        }
        Cable {
            first: self.clone(),
            name,
            addresses,
        }
    }
}

impl Cable {
    /// From now on packets vanish, and neither end's sockets are told.
    pub fn cut(&self) {
        self.first.ip(&format!("link set {} down", self.name));
    }

    /// They pass again.
    pub fn mend(&self) {
        self.first.ip(&format!("link set {} up", self.name));
    }
}
