use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;

/// Read from JSON, as the first release wrote it.
fn launch(session: &str, env: &Env) -> Launch {
    let launch = json!({
        "session_id": session, "agent": "claude", "program": "/bin/claude", "beckon": "/bin/beckon",
        "dir": "/data/run", "cwd": "/project", "env": env, "args": [], "trust": false, "size": [80, 24],
    });
    serde_json::from_value(launch).unwrap()
}

fn env(pairs: &[(&str, &str)]) -> Env {
    let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
    pairs.iter().map(owned).collect()
}

/// Writes a conversation where Claude Code would, and gives its file.
fn converse(config: &Path, id: &str) -> PathBuf {
    let record = json!({
        "type": "user", "uuid": "u1", "parentUuid": null, "sessionId": id, "cwd": "/project",
        "message": {"role": "user", "content": "hello"},
    });
    let folder = config.join("projects/-project");
    fs::create_dir_all(&folder).unwrap();
    let file = folder.join(format!("{id}.jsonl"));
    fs::write(&file, format!("{record}\n")).unwrap();
    file
}

#[test]
fn a_launch_is_private_and_found_by_session_or_conversation() {
    let home = tempfile::tempdir().unwrap();
    let launches = Launches::new(home.path());
    let saved = launch("a1", &env(&[("API_KEY", "hunter2")]));
    launches.save(&saved).unwrap();
    launches.add_conversation(&"a1".into(), "first").unwrap();
    launches.add_conversation(&"a1".into(), "second").unwrap();

    for entry in fs::read_dir(&launches.folder).unwrap() {
        let mode = entry.unwrap().metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
    assert_eq!(launches.load(&"a1".into()).unwrap(), Some(saved.clone()));
    assert_eq!(launches.find("claude", "first"), Some(saved));
    assert_eq!(launches.find("codex", "first"), None);

    launches.remove(&"a1".into()).unwrap();
    assert_eq!(launches.load(&"a1".into()).unwrap(), None);
    assert_eq!(fs::read_dir(&launches.folder).unwrap().count(), 0);
    assert!(launches.load(&"../config".into()).is_err());
}

#[test]
fn a_damaged_file_is_named_and_not_quoted() {
    let home = tempfile::tempdir().unwrap();
    let launches = Launches::new(home.path());
    launches.save(&launch("a1", &Env::new())).unwrap();
    fs::write(launches.folder.join("a1.json"), r#"{"env": "hunter2"}"#).unwrap();
    let error = format!("{:#}", launches.load(&"a1".into()).unwrap_err());
    assert!(error.ends_with("a1.json is damaged"), "{error}");
}

#[test]
fn conversations_in_a_sessions_own_folder_are_listed_and_resumed_there() {
    let home = tempfile::tempdir().unwrap();
    let launches = Launches::new(home.path());
    let work = home.path().join("work");
    let usual = env(&[("HOME", home.path().to_str().unwrap()), ("KEY", "usual")]);
    let mut own = usual.clone();
    own.insert("CLAUDE_CONFIG_DIR".into(), work.display().to_string());
    let mut started_with = own.clone();
    started_with.insert("KEY".into(), "work".into());
    launches.save(&launch("a1", &started_with)).unwrap();
    launches.add_conversation(&"a1".into(), "ours").unwrap();
    converse(&work, "ours");
    converse(&work, "beside");
    converse(&home.path().join(".claude"), "plain");

    let listed = launches.list_conversations(&usual);
    let mut ids: Vec<_> = listed.iter().map(|it| &it.conversation_id).collect();
    ids.sort();
    assert_eq!(ids, ["beside", "ours", "plain"]);
    let resumed = |id| launches.env_to_resume("claude", id, usual.clone());
    assert_eq!(resumed("ours"), started_with);
    assert_eq!(resumed("beside"), own);
    assert_eq!(resumed("plain"), usual);
}

#[test]
fn a_launch_goes_when_its_conversation_does() {
    let home = tempfile::tempdir().unwrap();
    let launches = Launches::new(home.path());
    let usual = env(&[("HOME", home.path().to_str().unwrap())]);
    launches.save(&launch("a1", &usual)).unwrap();
    launches.add_conversation(&"a1".into(), "kept").unwrap();
    let file = converse(&home.path().join(".claude"), "kept");
    let is_kept = || launches.load(&"a1".into()).unwrap().is_some();

    launches.prune(|_, _| true).unwrap();
    assert!(is_kept());
    fs::remove_file(file).unwrap();
    launches.prune(|_, _| false).unwrap();
    assert!(is_kept(), "a running session keeps its launch");
    launches.prune(|_, _| true).unwrap();
    assert!(!is_kept());
}
