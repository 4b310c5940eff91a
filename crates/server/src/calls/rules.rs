//! The calls for rules.

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{
    network::{self, ListRules, RemoveRule},
    rules::{
        AddRule, ListAllRules, PreviewRule, Rule, RuleEffect, RuleKind, RulePreview, Scope,
        SuggestRule, Suggestion,
    },
};
use tokio::task::spawn_blocking;

use crate::rules::past;
use crate::{
    api::Api,
    caller::{Caller, Right},
    hub::Hub,
    now,
    store::Db,
};

/// A hundred years.
const MAX_SECONDS: u64 = 100 * 365 * 24 * 3600;

/// What these calls work with.
#[derive(Clone)]
pub struct RuleServices {
    pub hub: Hub,
    pub db: Db,
}

/// The calls for rules.
pub fn routes() -> Api<RuleServices> {
    Api::new()
        .call(Right::View, list_network_rules)
        .call(Right::View, list_all)
        .call(Right::Full, preview)
        .call(Right::Full, suggest)
        .call(Right::Full, add)
        .call(Right::Full, remove)
}

async fn list_network_rules(
    rules: RuleServices,
    _: Caller,
    _: ListRules,
) -> Result<Vec<network::Rule>> {
    let all = rules.hub.rulebook().list();
    Ok(all.into_iter().filter_map(as_network_rule).collect())
}

fn as_network_rule(Rule { id, terms, .. }: Rule) -> Option<network::Rule> {
    let (RuleEffect::Allow, RuleKind::Host, Scope::Project { folder }) =
        (terms.effect, terms.kind, terms.scope)
    else {
        return None;
    };
    let (host, port) = terms
        .pattern
        .rsplit_once(':')
        .filter(|it| !it.0.starts_with('*'))?;
    Some(network::Rule {
        id,
        project: folder,
        host: host.into(),
        port: port.parse().ok()?,
    })
}

async fn list_all(rules: RuleServices, _: Caller, _: ListAllRules) -> Result<Vec<Rule>> {
    Ok(rules.hub.rulebook().list())
}

async fn preview(rules: RuleServices, _: Caller, request: PreviewRule) -> Result<RulePreview> {
    spawn_blocking(move || {
        let terms = rules.hub.complete_rule(request.0)?;
        past::preview(&rules.db, &rules.hub.rulebook(), terms)
    })
    .await?
}

async fn suggest(
    rules: RuleServices,
    _: Caller,
    request: SuggestRule,
) -> Result<Option<Suggestion>> {
    let Some(prompt) = rules.hub.prompt(&request.request_id) else {
        return Ok(None);
    };
    let session = rules.hub.session(&prompt.session_id)?;
    spawn_blocking(move || past::suggest(&rules.db, &rules.hub.rulebook(), &prompt, &session))
        .await?
}

async fn add(rules: RuleServices, _: Caller, request: AddRule) -> Result<Rule> {
    ensure!(
        request
            .seconds
            .is_none_or(|it| (1..=MAX_SECONDS).contains(&it)),
        "a rule holds for at least a second and at most a hundred years, or until it is removed"
    );
    if request.terms.scope == Scope::AllMachines {
        require_no_home(&rules.db)?;
    }
    let expires_at = request.seconds.map(|seconds| now() + seconds * 1000);
    let save = move || {
        rules
            .hub
            .add_rule(rules.hub.complete_rule(request.terms)?, expires_at)
    };
    spawn_blocking(save).await.context("cannot save the rule")?
}

async fn remove(rules: RuleServices, _: Caller, request: RemoveRule) -> Result<()> {
    let rulebook = rules.hub.rulebook();
    if rulebook.shared().iter().any(|it| it.id == request.id) {
        require_no_home(&rules.db)?;
    }
    rulebook.remove(request.id)
}

/// On a machine, the rules of all machines are its home's.
fn require_no_home(db: &Db) -> Result<()> {
    ensure!(
        db.membership()?.is_none(),
        "the rules of all machines are changed at the home"
    );
    Ok(())
}
