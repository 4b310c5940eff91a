//! A home and a machine that reach only a cluster of three real NATS servers.

use beckon_testkit::{Host, World, eventually, nats};
use beckon_web::ws_types::{AnswerResult, machines::ListMachines};

use crate::{allow, command, make_certificate};

const PORTS: [u16; 3] = [4221, 4222, 4223];

fn server_settings(cluster: &World, port: u16) -> String {
    let routes = PORTS
        .map(|port| format!("\"nats://127.0.0.1:{}\"", port + 2000))
        .join(", ");
    format!(
        "port: {port}
         max_payload: 1024
         authorization {{ user: beckon, password: dummy }}
         tls {{ cert_file: {:?}, key_file: {:?} }}
         cluster {{ name: test, listen: \"127.0.0.1:{}\", no_advertise: true, routes: [{routes}] }}",
        cluster.path("../cert.pem"),
        cluster.path("../key.pem"),
        port + 2000
    )
}

/// The place in `PORTS` of the server that a host is connected to.
async fn in_use(host: &Host) -> usize {
    eventually("it is connected to NATS", async || {
        let connections = host.run("ss", "-Htn state established dst 10.9.1.2");
        PORTS
            .iter()
            .position(|port| connections.contains(&format!("10.9.1.2:{port}")))
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn prompts_outlive_the_nats_server_in_use() {
    let [homes_host, clusters_host, machines_host] = [(); 3].map(|()| Host::start());
    homes_host.connect(&clusters_host, 1);
    machines_host.connect(&clusters_host, 2);
    machines_host.ip("route add 10.9.1.2 via 10.9.2.2");
    let mut cluster = World::prepare_on(Some(&clusters_host));
    cluster.ip = "10.9.1.2".into();
    make_certificate(&cluster);
    let mut servers = Vec::new();
    for port in PORTS {
        let file = cluster.path(&format!("../nats-{port}.conf"));
        servers.push(
            nats::start(
                |it| cluster.command(it),
                &file,
                &server_settings(&cluster, port),
            )
            .await,
        );
    }
    let credentials = format!(
        "user = 'beckon'\npassword = 'dummy'\nca = {:?}",
        cluster.path("../cert.pem")
    );
    let addresses = PORTS.map(|port| format!("tls://10.9.1.2:{port}"));
    let mut home = World::prepare_on(Some(&homes_host));
    home.write(
        "../data/config.toml",
        &format!("[fleet]\nnats = {addresses:?}\n{credentials}"),
    );
    home.serve(&[]).await;
    let mut machine = World::prepare_on(Some(&machines_host));
    machine.serve(&[]).await;
    let link = home.cli(&["machines", "invite"]).await;
    assert!(link.starts_with("tls://") && !link.contains("dummy"));
    assert!(
        machine
            .cli_error(&["join", &link])
            .await
            .contains("[fleet]")
    );
    machine.write("../data/config.toml", &format!("[fleet]\n{credentials}"));
    machine.restart().await;
    machine.cli(&["join", &link, "--name", "box"]).await;

    let own = machine.session("codex").await;
    let far = home.mirrored(&own).await;
    let padding = "x".repeat(5_000);
    far.send(&format!(
        "run: echo {padding} | tee -a 0.txt ;; echo ran | tee -a 1.txt"
    ))
    .await;
    for (number, host) in [&machines_host, &homes_host].into_iter().enumerate() {
        let file = format!("{number}.txt");
        let prompt = eventually("it asks", async || {
            far.prompts()
                .await
                .into_iter()
                .find(|it| command(it).ends_with(&file))
        })
        .await;
        servers[in_use(host).await].kill().await.unwrap();
        eventually("the answer has arrived", async || {
            let result = far.try_answer(&prompt, allow()).await.result;
            matches!(result, AnswerResult::Delivered | AnswerResult::TooLate).then_some(())
        })
        .await;
    }
    far.reply("Done").await;
    assert_eq!(machine.read("0.txt"), padding + "\n");
    assert_eq!(machine.read("1.txt"), "ran\n");
    assert!(home.call(&ListMachines {}).await[0].online);
}
