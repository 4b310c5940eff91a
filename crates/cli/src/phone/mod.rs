//! `phone`: from nothing to a paired phone that is notified.

mod offers;
mod reach;
mod tailscale;
mod waiting;

use std::path::Path;

use anyhow::{Context, Result, bail};
use beckon_client::Client;
use beckon_server::address::is_only_local;
use beckon_web::ws_types::phone::{GetWayIn, SetWayIn, WayIn, WayInState};

use self::offers::{Offer, via_of};
use crate::{
    args::{Phone, Via},
    asking::confirms,
    output, server,
};

/// Opens a way in, or with `--off` closes it.
pub async fn run(home: &Path, args: Phone) -> Result<()> {
    let client = server::started(home).await?;
    let state = client.call(&GetWayIn {}).await;
    let state = state.context("if the server is an older version, run `beckon restart`")?;
    if args.off {
        return close(&client, &state).await;
    }
    let state = open(&client, state, &args).await?;
    let url = state.url.parse()?;
    if is_only_local(&url) {
        bail!("public_url is {url}, which only this machine can open: change or remove it");
    }
    output::line(format!("Checking that {url} reaches Beckon…"))?;
    reach::wait_for(&url, &state.instance)
        .await
        .with_context(|| match state.way {
            Some(_) => "the way in stays open until you run `beckon phone --off`",
            None => "check the proxy in front, or public_url",
        })?;
    waiting::pair_and_test(&client, &url, args.login.rights).await
}

async fn open(client: &Client, state: WayInState, args: &Phone) -> Result<WayInState> {
    if state.is_configured {
        if args.via.is_some() {
            bail!(
                "the address {} is set by public_url or listen: remove that to choose another way",
                state.url
            );
        }
        output::line(format!(
            "Beckon has the address {} already. Whoever can reach that sees the pairing page, and needs a code.",
            state.url
        ))?;
        return Ok(state);
    }
    let offers = offers::find(&state.origin).await;
    let in_use = state.way.as_ref().map(via_of);
    let via = args.via.or(in_use);
    let is_agreed = |offer: &Offer| {
        args.yes
            || state
                .way
                .as_ref()
                .is_some_and(|way| offer.is_as_open_as(way))
    };
    let offer = choose(offers, via, is_agreed)?;
    if in_use != Some(offer.via()) {
        undo_route(&state).await?;
    }
    let way = offer.prepare(&state).await?;
    let opened = client.call(&SetWayIn { way: Some(way) }).await?;
    let is_new = state.way.is_some() && opened.url != state.url;
    if let Some(former) = state.former_url.or(is_new.then_some(state.url)) {
        output::line(format!(
            "The address is no longer {former}, so each phone must pair again."
        ))?;
    }
    Ok(opened)
}

/// Says what each way exposes, and takes the first that needs no consent or gets it.
fn choose(
    mut offers: Vec<(Via, Result<Offer>)>,
    via: Option<Via>,
    is_agreed: impl Fn(&Offer) -> bool,
) -> Result<Offer> {
    offers.retain(|(its, _)| via.is_none_or(|via| via == *its));
    for (via, offer) in &offers {
        output::line(offers::describe(*via, offer.as_ref().err()))?;
    }
    for offer in offers.into_iter().filter_map(|(_, offer)| offer.ok()) {
        match offer.question().filter(|_| !is_agreed(&offer)) {
            Some(question) if !confirms(&question)? => {}
            _ => return Ok(offer),
        }
    }
    bail!("no way in was opened")
}

async fn undo_route(state: &WayInState) -> Result<()> {
    match &state.way {
        Some(WayIn::Tailscale { url, is_own: true }) => {
            tailscale::remove_route(url, &state.origin).await
        }
        _ => Ok(()),
    }
}

async fn close(client: &Client, state: &WayInState) -> Result<()> {
    let Some(way) = &state.way else {
        return output::line(match state.is_configured {
            true => {
                "`beckon phone` has opened nothing. The address comes from public_url or listen, and stays."
            }
            false => "`beckon phone` has opened nothing.",
        });
    };
    // The server stops answering to that name even if Tailscale cannot be told.
    client.call(&SetWayIn { way: None }).await?;
    undo_route(state)
        .await
        .context("Beckon refuses that address now, but its route in Tailscale is left")?;
    if let WayIn::Tailscale { is_own: false, .. } = way {
        output::line("The route in Tailscale is your own, and stays.")?;
    }
    output::line(
        "Closed the way in. Paired devices keep their logins: `beckon devices` lists them.",
    )
}
