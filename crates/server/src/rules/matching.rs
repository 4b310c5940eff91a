//! Whether a pattern covers one step of a request. An allowance must be certain, and a denial looks further.

use std::path::Path;

use super::pattern::{NamePattern, Pattern};
use crate::actions::{Care, RequestPath, RequestStep, Subject, Surroundings, Word, name_of};

/// How a denial bears on a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    No,
    /// It could be the same thing in other words, so no rule may allow it.
    Near,
    Yes,
}

impl Fit {
    fn yes_if(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }

    fn near_if(may_fit: bool) -> Self {
        if may_fit { Self::Near } else { Self::No }
    }
}

impl Pattern {
    /// Whether a rule that allows with this pattern covers a step.
    pub fn allows(&self, step: &RequestStep, place: &Surroundings) -> bool {
        match (self, &step.subject) {
            (Self::Command { words, takes_more }, Subject::Command { words: given, .. }) => {
                let fits_rest = if *takes_more {
                    step.care == Care::Usual
                } else {
                    words.len() == given.len()
                };
                fits_rest && begins_with(given, words)
            }
            (Self::Edit(path), Subject::Edit(location))
            | (Self::Read(path), Subject::Read(location)) => {
                care_to_reach(location, path, place).is_some_and(|care| step.care <= care)
            }
            (Self::Host { .. }, Subject::Host { .. }) | (Self::Mcp(_), Subject::Mcp { .. }) => {
                self.fit(step, place) == Fit::Yes
            }
            _ => false,
        }
    }

    /// Whether a rule that denies with this pattern covers a step.
    pub fn fit(&self, step: &RequestStep, place: &Surroundings) -> Fit {
        match (self, &step.subject) {
            (Self::Command { words, takes_more }, Subject::Command { words: given, .. }) => {
                fit_command(words, *takes_more, given)
            }
            (Self::Edit(path), Subject::Edit(location)) => {
                Fit::yes_if(may_be_under(location, &place.top.join(path)))
            }
            (Self::Read(path), Subject::Read(location)) => {
                let denied = place.top.join(path);
                if may_be_under(location, &denied) {
                    return Fit::Yes;
                }
                // A search of a folder reads what is below it.
                Fit::near_if(location.real.iter().any(|real| denied.starts_with(real)))
            }
            (Self::Edit(path) | Self::Read(path), Subject::Command { paths, .. }) => {
                let denied = place.top.join(path);
                Fit::near_if(paths.iter().any(|it| may_be_under(it, &denied)))
            }
            (Self::Host { name, port }, Subject::Host { host, port: given }) => match (port, given)
            {
                (Some(_), None) => Fit::near_if(is_host(name, host)),
                _ => Fit::yes_if(is_host(name, host) && (port.is_none() || port == given)),
            },
            (
                Self::Host {
                    name: NamePattern::Exact(host) | NamePattern::Under(host),
                    ..
                },
                Subject::Command { words, .. },
            ) => Fit::near_if(words.iter().any(|word| word.text.contains(host))),
            (Self::Mcp(name), Subject::Mcp { server, tool }) => Fit::yes_if(match name {
                NamePattern::Exact(name) => *name == format!("{server}.{tool}"),
                NamePattern::Under(name) => name == server,
                NamePattern::Any => true,
            }),
            _ => Fit::No,
        }
    }
}

fn is_host(name: &NamePattern, host: &str) -> bool {
    match name {
        NamePattern::Exact(name) => name == host,
        NamePattern::Under(domain) => host
            .strip_suffix(domain)
            .is_some_and(|it| it.ends_with('.')),
        NamePattern::Any => true,
    }
}

fn begins_with(given: &[Word], words: &[String]) -> bool {
    let is_same = |(given, word): (&Word, &String)| given.is_literal && given.text == *word;
    given.len() >= words.len() && given.iter().zip(words).all(is_same)
}

/// A denial holds for its program in any folder.
fn fit_command(words: &[String], takes_more: bool, given: &[Word]) -> Fit {
    let Some((program, arguments)) = words.split_first() else {
        return Fit::Yes;
    };
    let given_program = &given[0].text;
    let given = &given[1..];
    if !name_of(program).eq_ignore_ascii_case(name_of(given_program)) {
        return Fit::No;
    }
    if begins_with(given, arguments) && (takes_more || given.len() == arguments.len()) {
        return Fit::Yes;
    }
    let is_given = |argument: &String| given.iter().any(|it| it.text == *argument);
    Fit::near_if(arguments.iter().all(is_given))
}

/// How closely a rule's path names a location, if it certainly leads to it.
fn care_to_reach(location: &RequestPath, path: &Path, place: &Surroundings) -> Option<Care> {
    let folder = place.top.join(path);
    if location.real == [folder.as_path()] {
        return Some(Care::Exact);
    }
    let names_other_place = !place.top.starts_with(&folder);
    let is_under = location.real.iter().all(|real| real.starts_with(&folder));
    is_under.then_some(if names_other_place {
        Care::Outside
    } else {
        Care::Usual
    })
}

/// In any letter case, as macOS finds a file in any.
fn may_be_under(location: &RequestPath, folder: &Path) -> bool {
    let mut paths = location.real.iter().chain([&location.written]);
    paths.any(|path| {
        let mut names = path.iter();
        folder
            .iter()
            .all(|name| names.next().is_some_and(|it| it.eq_ignore_ascii_case(name)))
    })
}
