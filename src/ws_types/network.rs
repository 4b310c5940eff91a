//! The first release's calls for rules. The list has only those that allow one host and port in one project.

use serde::{Deserialize, Serialize};

use super::calls::calls;

calls! {
    "rules/list": ListRules => Vec<Rule> as Reads,
    "rules/remove": RemoveRule => (),
}

/// Requests to this host and port are not held in this project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub id: i64,
    pub project: String,
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListRules {}

/// Removes a rule of any kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoveRule {
    pub id: i64,
}
