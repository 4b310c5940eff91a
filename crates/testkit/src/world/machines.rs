//! Worlds as a home and its machines.

use beckon_web::ws_types::{calls::ListSessions, machines::ListMachines};

use super::World;
use crate::{Cable, Host, Session, eventually};

impl World {
    /// A home and a machine named `box` that has joined it, each on its own host, and the cable between them.
    pub async fn home_and_machine() -> (Self, Self, Cable) {
        let hosts = [Host::start(), Host::start()];
        let cable = hosts[0].connect(&hosts[1], 0);
        let [mut home, mut machine] = hosts.each_ref().map(|host| Self::prepare_on(Some(host)));
        home.ip = cable.addresses[0].clone();
        home.serve(&[]).await;
        machine.serve(&[]).await;
        machine.join(&home, "box").await;
        (home, machine, cable)
    }

    /// Joins a home as a user would, and gives what that prints.
    pub async fn join(&self, home: &Self, name: &str) -> String {
        let link = home.cli(&["machines", "invite"]).await;
        let said = self.cli(&["join", &link, "--name", name]).await;
        home.sees(name, true).await;
        said
    }

    /// Waits until this home lists a machine as online, or as away.
    pub async fn sees(&self, name: &str, online: bool) {
        eventually(&format!("{name} is online: {online}"), async || {
            let mut all = self.call(&ListMachines {}).await.into_iter();
            all.find(|it| it.name == name && it.online == online)
        })
        .await;
    }

    /// A machine's session, as this home has it.
    pub async fn mirrored(&self, session: &Session) -> Session {
        let start = format!("{}@", session.id);
        let found = eventually("the home lists the session", async || {
            let mut all = self.call(&ListSessions {}).await.into_iter();
            all.find(|it| it.session_id.as_str().starts_with(&start))
        });
        Session::new(self, found.await)
    }
}
