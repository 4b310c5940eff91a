//! Records what each turn changed, and says so in its chat.
//!
//! A snapshot cannot tell who wrote a file. So when another session's turn ran in the folder at the same time, the
//! two turns' tool calls decide: a file that only the other's calls name is not this turn's, and one that neither's
//! name is marked as uncertain.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
};

use anyhow::Result;
use beckon_agents::Entry;
use beckon_web::{
    state::text::agent_and_title,
    ws_types::{ItemBody, ItemId, Millis, NoticeKind, SessionId, ToolState},
};

use super::{Reader, summary};
use crate::{
    content::folder_of,
    rollback::{
        Observer, Turn, TurnMessage, name_some, share_files, show_path,
        store::{FolderFinder, Node, Store, diff},
    },
    store::StoredChange,
};

/// Whose a change is that came about during a turn.
#[derive(Debug, PartialEq)]
enum Attribution {
    Own,
    Uncertain,
    Others,
}

/// The words of the calls that a turn made.
#[derive(Default)]
struct Mentions(HashSet<String>);

impl Mentions {
    fn add(&mut self, text: &str) {
        let is_break = |c: char| c.is_whitespace() || "/\"'`,;:=<>|&()".contains(c);
        self.0.extend(text.split(is_break).map(str::to_owned));
    }

    fn names(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.split_whitespace().all(|word| self.0.contains(word))
    }
}

/// `others` is `None` if no other turn overlapped.
fn claim(path: &Path, own: &Mentions, others: Option<&Mentions>) -> Attribution {
    match others {
        Some(others) if !own.names(path) && others.names(path) => Attribution::Others,
        Some(_) if !own.names(path) => Attribution::Uncertain,
        _ => Attribution::Own,
    }
}

impl Reader {
    fn add_mentions(&self, id: &SessionId, message: &ItemId, to: &mut Mentions) -> Result<()> {
        let rows = self.db.items(id);
        let Some(start) = rows.get(message)? else {
            return Ok(());
        };
        for call in rows.calls_from(start.seq)? {
            if call.state != ToolState::Denied {
                to.add(&call.summary);
                let diff = call.diff.iter().flat_map(|diff| diff.lines());
                diff.filter(|line| line.starts_with("+++ "))
                    .for_each(|header| to.add(header));
            }
        }
        Ok(())
    }

    /// What the turns of other sessions that could write to the folder meanwhile mention, if there were any.
    fn overlapping(&self, store: &Store, id: &SessionId, turn: &Turn) -> Result<Option<Mentions>> {
        let ended = |turn: &Turn| turn.end.as_ref().map_or(Millis::MAX, |end| end.at);
        let mut mentions = None;
        for other in self.hub.sessions() {
            let other_id = &other.session_id;
            if other_id == id || !share_files(other.cwd.as_ref(), &turn.place.root) {
                continue;
            }
            let recent = store.turns(other_id).newest_first();
            for theirs in recent.take_while(|theirs| ended(theirs) > turn.began) {
                if let TurnMessage::Shown(message) = &theirs.message
                    && !theirs.place.read_only
                    && theirs.began < ended(turn)
                {
                    self.add_mentions(other_id, message, mentions.get_or_insert_default())?;
                }
            }
        }
        Ok(mentions)
    }

    /// Tells two running sessions of the files that both have now changed. It is told when a file changes hands.
    fn warn_of_clashes(&self, id: &SessionId, changes: &[StoredChange]) -> Result<()> {
        let Some(first) = changes.first() else {
            return Ok(());
        };
        let sure = changes.iter().filter(|it| !it.uncertain);
        let paths: HashSet<_> = sure.map(|it| &it.path).collect();
        let mut clashes = BTreeMap::<_, BTreeSet<_>>::new();
        let running = self.running();
        let session = self.hub.session(id)?;
        let mut earlier = self.db.changes_in(&first.root, session.created_at)?;
        earlier.retain(|it| !it.uncertain && paths.contains(&it.path));
        let mut latest = HashSet::new();
        for change in earlier.iter().filter(|it| latest.insert(&it.path)) {
            if change.session != *id && running.contains(&change.session) {
                let files = clashes.entry(&change.session).or_default();
                files.insert(show_path(&change.path));
            }
        }
        for (other, files) in clashes {
            let other = self.hub.session(other)?;
            for (reader, rival) in [(&session, &other), (&other, &session)] {
                let text = format!(
                    "{} is running too, and both sessions have changed {}.",
                    agent_and_title(rival),
                    name_some(files.iter())
                );
                let row = format!("clash:{}:{}", rival.session_id, first.turn);
                let to = &reader.session_id;
                self.hub
                    .put_notice(to, row.into(), NoticeKind::Info, &text)?;
            }
        }
        Ok(())
    }
}

impl Observer for Reader {
    fn turn_ended(&self, store: &Store, id: &SessionId, turn: &Turn) -> Result<()> {
        let (TurnMessage::Shown(message), Some(start), Some(end)) =
            (&turn.message, turn.start_tree(), &turn.end)
        else {
            return Ok(());
        };
        let differences = diff(&store.objects, Some(start), end.tree.or(Some(start)))?;
        let mut differences: Vec<_> = differences
            .into_iter()
            .filter_map(summary::visible)
            .collect();
        if differences.is_empty() || turn.place.read_only {
            return Ok(());
        }
        let others = self.overlapping(store, id, turn)?;
        let mut own = Mentions::default();
        if others.is_some() {
            self.add_mentions(id, message, &mut own)?;
        }
        let claim = |path: &Path| claim(path, &own, others.as_ref());
        differences.retain(|it| claim(&it.path) != Attribution::Others);
        if differences.is_empty() {
            return Ok(());
        }
        let changes = differences.iter().map(|it| StoredChange {
            session: id.clone(),
            turn: message.clone(),
            ended_at: end.at,
            uncertain: claim(&it.path) == Attribution::Uncertain,
            root: turn.place.root.clone(),
            path: it.path.clone(),
            before: it.from.as_ref().map(Node::encode),
            after: it.to.as_ref().map(Node::encode),
        });
        let changes: Vec<_> = changes.collect();
        self.warn_of_clashes(id, &changes)?;
        self.db.save_changes(&changes)?;

        let chip = ItemBody::Changes {
            turn: message.clone(),
            totals: summary::totals(&self.counts.summarise(store, differences)),
        };
        let row = Entry::new(format!("changes:{message}"), chip);
        self.hub.put_own_row(id, row)?;
        let mut whole = self.recorded(id, &turn.place.root)?.differences;
        let files = FolderFinder::new(&store.objects, end.tree.unwrap_or(start));
        for difference in &mut whole {
            difference.to = files.node(&difference.path);
        }
        let totals = summary::totals(&self.counts.summarise(store, whole));
        self.hub.set_totals(id, totals)
    }

    fn restored(&self, store: &Store, id: &SessionId) -> Result<()> {
        let root = folder_of(&self.hub, id)?;
        let whole = self.compare_session(store, id, &root)?.differences;
        let totals = summary::totals(&self.counts.summarise(store, whole));
        self.hub.set_totals(id, totals)
    }
}
