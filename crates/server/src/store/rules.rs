//! The user's rules.

use anyhow::{Result, bail};
use beckon_web::ws_types::{
    Millis,
    rules::{Rule, RuleEffect, RuleKind, Scope, Terms},
};
use rusqlite::{Row, params};

use super::Db;

const EFFECTS: [(&str, RuleEffect); 2] = [("allow", RuleEffect::Allow), ("deny", RuleEffect::Deny)];
const KINDS: [(&str, RuleKind); 5] = [
    ("command", RuleKind::Command),
    ("edit", RuleKind::Edit),
    ("read", RuleKind::Read),
    ("host", RuleKind::Host),
    ("mcp", RuleKind::Mcp),
];

impl Db {
    /// Oldest first.
    pub fn rules(&self) -> Result<Vec<Rule>> {
        self.rows("SELECT * FROM rules ORDER BY id", [], read)
    }

    /// Adds a rule or renews the same one, and drops those that have expired.
    pub fn save_rule(
        &self,
        terms: &Terms,
        expires_at: Option<Millis>,
        now: Millis,
    ) -> Result<Rule> {
        let (scope, place) = match &terms.scope {
            Scope::Session { session_id } => ("session", session_id.as_str()),
            Scope::Project { folder } => ("project", folder.as_str()),
            Scope::Everywhere => ("everywhere", ""),
            Scope::AllMachines => ("all-machines", ""),
        };
        let sql = "INSERT INTO rules (effect, kind, pattern, scope, place, reason, expires_at)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                   ON CONFLICT DO UPDATE SET reason = ?6, expires_at = ?7 RETURNING *";
        let row = params![
            name_in(&EFFECTS, terms.effect),
            name_in(&KINDS, terms.kind),
            terms.pattern,
            scope,
            place,
            terms.reason,
            expires_at.map(Millis::cast_signed),
        ];
        self.write_durably(|db| {
            db.execute(
                "DELETE FROM rules WHERE expires_at <= ?",
                [now.cast_signed()],
            )?;
            db.query_row_and_then(sql, row, read)
        })
    }

    /// Returns whether there was such a rule.
    pub fn remove_rule(&self, id: i64) -> Result<bool> {
        self.write_durably(|db| Ok(db.execute("DELETE FROM rules WHERE id = ?", [id])? == 1))
    }

    /// Counts one decision.
    pub fn count_rule_use(&self, id: i64, now: Millis) -> Result<()> {
        let sql = "UPDATE rules SET uses = uses + 1, last_used_at = ? WHERE id = ?";
        self.write(|db| Ok(db.execute(sql, [now.cast_signed(), id]).map(drop)?))
    }
}

fn name_in<T: PartialEq>(names: &[(&'static str, T)], value: T) -> Option<&'static str> {
    names.iter().find(|it| it.1 == value).map(|it| it.0)
}

fn value_in<T: Copy>(names: &[(&str, T)], name: String) -> Result<T> {
    match names.iter().find(|it| it.0 == name) {
        Some((_, value)) => Ok(*value),
        None => bail!("a stored rule has the unknown word {name:?}"),
    }
}

fn read(row: &Row) -> Result<Rule> {
    let time = |column| {
        row.get::<_, Option<i64>>(column)
            .map(|it| it.map(i64::cast_unsigned))
    };
    let place: String = row.get("place")?;
    let scope = match row.get_ref("scope")?.as_str()? {
        "session" => Scope::Session {
            session_id: place.into(),
        },
        "everywhere" => Scope::Everywhere,
        "all-machines" => Scope::AllMachines,
        _ => Scope::Project { folder: place },
    };
    Ok(Rule {
        id: row.get("id")?,
        terms: Terms {
            effect: value_in(&EFFECTS, row.get("effect")?)?,
            kind: value_in(&KINDS, row.get("kind")?)?,
            pattern: row.get("pattern")?,
            scope,
            reason: row.get("reason")?,
        },
        expires_at: time("expires_at")?,
        uses: row.get::<_, i64>("uses")?.cast_unsigned(),
        last_used_at: time("last_used_at")?,
    })
}
