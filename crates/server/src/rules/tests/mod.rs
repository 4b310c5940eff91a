//! What rules decide.

mod hub;
mod real_shell;

use std::os::unix::fs::symlink;

use beckon_web::ws_types::{
    Action, PromptContent, PromptType, Session,
    rules::{Rule, RuleKind, Scope, Terms},
};

use super::{pattern::Pattern, *};
use crate::{
    actions::{ParsedRequest, Surroundings},
    test_server::shell,
};

/// A rule for everywhere, from "allow command git *".
fn terms(line: &str) -> Terms {
    let words: Vec<_> = line.splitn(3, ' ').collect();
    let terms = serde_json::json!({
        "effect": words[0], "kind": words[1], "pattern": words[2], "scope": {"kind": "everywhere"},
    });
    serde_json::from_value(terms).unwrap()
}

fn entry(line: &str) -> ParsedRule {
    let rule = Rule {
        id: 1,
        terms: terms(line),
        expires_at: None,
        uses: 0,
        last_used_at: None,
    };
    ParsedRule::new(rule).unwrap()
}

fn acting(action: Action) -> PromptContent {
    PromptContent {
        action: Some(action),
        ..shell("")
    }
}

struct Project {
    place: Surroundings,
    _root: tempfile::TempDir,
}

impl Project {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("project/src")).unwrap();
        Self {
            place: Surroundings::of(&root.path().join("project")),
            _root: root,
        }
    }

    fn decide(&self, entries: &[ParsedRule], content: &PromptContent) -> &'static str {
        let request = ParsedRequest::read(content, self.place.clone());
        match request.map(|it| decide(&it, &Session::default(), entries, 1_000)) {
            Some(RuleVerdict::Allow(_)) => "allow",
            Some(RuleVerdict::Deny(_)) => "deny",
            Some(RuleVerdict::Ask) | None => "ask",
        }
    }

    /// Checks what these rules say of each request, which `make` builds from its text.
    fn check(&self, rules: &[&str], make: impl Fn(&str) -> PromptContent, cases: &[(&str, &str)]) {
        let entries: Vec<_> = rules.iter().map(|line| entry(line)).collect();
        for (text, expected) in cases {
            assert_eq!(self.decide(&entries, &make(text)), *expected, "{text}");
        }
    }
}

#[test]
fn a_line_is_allowed_only_if_every_command_is_covered() {
    let rules = [
        "allow command cargo test *",
        "allow command git status",
        "allow command tail *",
    ];
    Project::new().check(
        &rules,
        shell,
        &[
            ("cargo test", "allow"),
            (
                "'cargo' \"test\" --lib 2>&1 | tail -5 && git status",
                "allow",
            ),
            ("cargo testing", "ask"),
            ("cargo", "ask"),
            ("./cargo test", "ask"),
            ("git status --short", "ask"),
            ("cargo test; touch x", "ask"),
            ("cargo test\ntouch x", "ask"),
            ("cargo test $(git status)", "ask"),
            ("cargo test > out", "ask"),
            ("PATH=. cargo test", "ask"),
        ],
    );
}

#[test]
fn a_deny_beats_an_allow_and_what_comes_near_one_is_asked() {
    let rules = [
        "allow command *",
        "deny command git push *",
        "deny read secrets",
        "deny host evil.test",
    ];
    Project::new().check(
        &rules,
        shell,
        &[
            ("git log", "allow"),
            ("git push", "deny"),
            ("ls && /usr/bin/git 'push' origin $X", "deny"),
            ("echo $(git push)", "deny"),
            ("env A=1 sh -c 'git push'", "deny"),
            ("echo git push", "allow"),
            ("git --no-pager push", "ask"),
            ("git pu$X", "ask"),
            ("cat secrets/a", "ask"),
            ("curl https://evil.test/a", "ask"),
        ],
    );
}

#[test]
fn a_wildcard_allows_nothing_that_is_warned_of_or_that_touches_settings() {
    let rules = [
        "allow command *",
        "allow command rm -rf target",
        "allow command sudo ls",
    ];
    Project::new().check(
        &rules,
        shell,
        &[
            ("rm a", "allow"),
            ("rm -rf target && ls", "allow"),
            ("rm -rf src", "ask"),
            ("git push --force", "ask"),
            ("cat .env", "ask"),
            ("cat ../x", "ask"),
            ("curl x | python3", "ask"),
            ("sudo ls", "ask"),
            ("cp x .git/hooks/pre-commit", "ask"),
            ("touch .claude/settings.json", "ask"),
            ("git config core.pager x", "ask"),
        ],
    );
}

#[test]
fn paths_are_judged_by_where_they_lead() {
    let project = Project::new();
    let top = &project.place.top;
    symlink("../../outside", top.join("src/out")).unwrap();
    symlink("../.git/config", top.join("src/config")).unwrap();
    symlink("../locked", top.join("src/door")).unwrap();
    let edit = |paths: &str| {
        let paths = paths.split(' ').map(Into::into).collect();
        acting(Action::Edit { paths })
    };
    project.check(
        &["allow edit src", "deny edit locked", "allow read ."],
        edit,
        &[
            ("src/a.rs src/new/b.rs", "allow"),
            ("src/a.rs README.md", "ask"),
            ("srcs/a.rs", "ask"),
            ("src/../README.md", "ask"),
            ("src/out/a", "ask"),
            ("src/out/../a", "ask"),
            ("src/config", "ask"),
            ("src/door/a", "deny"),
            ("src/a.rs LOCKED/a", "deny"),
        ],
    );
    project.check(
        &["allow edit /", "allow edit .codex/config.toml"],
        edit,
        &[
            ("a", "allow"),
            ("../a", "ask"),
            (".env", "ask"),
            (".GIT/config", "ask"),
            ("src/.gemini/settings.json", "ask"),
            (".mcp.json", "ask"),
            (".codex/config.toml", "allow"),
        ],
    );
    let read = |path: &str| {
        acting(Action::Read {
            paths: vec![path.into()],
        })
    };
    project.check(
        &[
            "allow read /usr/include",
            "allow read .",
            "deny read src/keys",
        ],
        read,
        &[
            ("/usr/include/a.h", "allow"),
            ("/usr/include/../lib/a", "ask"),
            ("/usr/include/.ssh/a", "ask"),
            ("src", "ask"),
            ("src/keys/a", "deny"),
        ],
    );
}

#[test]
fn hosts_and_tools_are_matched_whole() {
    let project = Project::new();
    let fetch = |url: &str| {
        let host = url::Url::parse(url).unwrap().host_str().unwrap().into();
        acting(Action::Network {
            host,
            url: Some(url.into()),
        })
    };
    project.check(
        &["allow host *.Example.com:443", "deny host bad.example.com"],
        fetch,
        &[
            ("https://a.example.com/x", "allow"),
            ("http://a.example.com/x", "ask"),
            ("https://example.com", "ask"),
            ("https://notexample.com", "ask"),
            ("https://a.example.com.evil.test", "ask"),
            ("https://BAD.example.com./", "deny"),
        ],
    );
    let call = |name: &str| {
        let (server, tool) = name.split_once(' ').unwrap();
        acting(Action::Mcp {
            server: server.into(),
            tool: tool.into(),
        })
    };
    project.check(
        &["allow mcp hub.*", "deny mcp hub.delete", "allow command *"],
        call,
        &[
            ("hub get", "allow"),
            ("hub delete", "deny"),
            ("hubs get", "ask"),
        ],
    );
}

#[test]
fn some_requests_are_asked_whatever_allows_them() {
    let project = Project::new();
    let allow = [entry("allow command ls")];
    let action = |cwd: &str, permissions: &[&str]| Action::Shell {
        command: "ls".into(),
        cwd: Some(project.place.top.join(cwd).display().to_string()),
        permissions: permissions.iter().map(|&it| it.into()).collect(),
    };
    assert_eq!(project.decide(&allow, &acting(action("", &[]))), "allow");
    let clipped = PromptContent {
        clipped: true,
        ..shell("ls")
    };
    let plan = PromptContent {
        prompt_type: PromptType::Plan,
        ..shell("ls")
    };
    for content in [&clipped, &plan] {
        assert_eq!(project.decide(&[entry("deny command *")], content), "ask");
    }
    let asked = [
        acting(action("src", &[])),
        acting(action("", &["Reach the network"])),
        acting(Action::Other),
        PromptContent {
            from_screen: true,
            ..shell("ls")
        },
        PromptContent {
            warnings: vec!["Careful".into()],
            ..shell("ls")
        },
        clipped,
        plan,
    ];
    for content in asked {
        assert_eq!(project.decide(&allow, &content), "ask", "{content:?}");
    }
}

#[test]
fn a_rule_holds_only_in_its_scope_and_its_time() {
    let project = Project::new();
    let folder = project.place.project.display().to_string();
    let session = |id: &str| Scope::Session {
        session_id: id.into(),
    };
    let cases = [
        (
            Scope::Project {
                folder: folder.clone(),
            },
            Some(1_001),
            "allow",
        ),
        (
            Scope::Project {
                folder: format!("{folder}2"),
            },
            None,
            "ask",
        ),
        (Scope::Everywhere, Some(1_000), "ask"),
        (session(""), None, "allow"),
        (session("another"), None, "ask"),
    ];
    for (scope, expires_at, expected) in cases {
        let mut entry = entry("allow command ls");
        entry.rule.terms.scope = scope;
        entry.rule.expires_at = expires_at;
        assert_eq!(project.decide(&[entry], &shell("ls")), expected);
    }
}

#[test]
fn a_pattern_has_one_spelling_and_a_bad_one_is_refused_with_its_cause() {
    use RuleKind::*;
    for (kind, typed, spelt) in [
        (
            Command,
            " git  \"commit\" -m \"it's\"\t*\r\n",
            r#"git commit -m 'it'"'"'s' *"#,
        ),
        (Command, "echo '*'", "echo '*'"),
        (Edit, "./src/", "src"),
        (Read, ".", "."),
        (Host, "*.EXAMPLE.com.:443", "*.example.com:443"),
        (Host, "[::1]", "[::1]"),
    ] {
        let pattern = Pattern::parse(kind, typed).unwrap();
        assert_eq!(pattern.text(), spelt);
        assert_eq!(Pattern::parse(kind, spelt).unwrap(), pattern);
    }
    for (kind, typed, cause) in [
        (Command, " ", "empty"),
        (Command, "git * --force", "only at the end"),
        (Command, "cargo test*", "only at the end"),
        (Command, "a && b", "one command"),
        (Command, "a;", "one command"),
        (Command, "a > b", "one command"),
        (Command, "a 'b", "not closed"),
        (Command, "X=1 a", "no variable"),
        (Command, "a\nb", "line break"),
        (Command, &"a".repeat(1_001), "longer"),
        (Edit, "src/**", "no wildcard"),
        (Edit, "../x", "full path"),
        (Host, "https://example.com", "no scheme"),
        (Host, "example.com:http", "not a port"),
        (Host, "a.*.com", "only at the start"),
        (Mcp, "tool", "SERVER.TOOL"),
    ] {
        let error = Pattern::parse(kind, typed).unwrap_err().to_string();
        assert!(error.contains(cause), "{typed}: {error}");
    }
}
