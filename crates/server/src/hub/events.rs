//! What each of an adapter's events does.
//!
//! Whatever an event needs from files or a parser is got first, and only then is the lock taken.

use anyhow::Result;
use beckon_agents::{Event, Events, HistoryPage, Steering, UsageUpdate};
use beckon_web::ws_types::{Block, Capability, SessionId, usage::Usage};

use super::{Hub, State, paging::read_history};
use crate::markdown::render_plan;
use crate::{actions::ParsedRequest, now, prompts::Input, session_span, store::Db};

/// What was read or parsed for an event.
#[derive(Default)]
struct Preloaded {
    plan: Vec<Block>,
    request: Option<ParsedRequest>,
    history: HistoryPage,
}

fn preload(hub: &Hub, db: &Db, id: &SessionId, agent: &str, event: &Event) -> Result<Preloaded> {
    let mut preloaded = Preloaded::default();
    match event {
        Event::Asked { content, .. } => {
            preloaded.plan = render_plan(content);
            preloaded.request = hub.read_request(id, content);
        }
        Event::Older {
            conversation,
            cursor,
        } => {
            let agent = beckon_agents::find(agent)?;
            let read = |cursor: &_| agent.history(conversation, cursor);
            preloaded.history = read_history(db, id, read, cursor)?;
        }
        _ => {}
    }
    Ok(preloaded)
}

fn apply(update: UsageUpdate, usage: &mut Usage) {
    match update {
        UsageUpdate::Model { name, effort } => {
            usage.model = Some(name);
            usage.effort = effort;
        }
        UsageUpdate::Context { tokens, limit } => {
            usage.context_tokens = Some(tokens);
            usage.context_limit = limit;
        }
        UsageUpdate::CostCents(cents) => usage.cost_cents = Some(cents),
        UsageUpdate::Limits(limits) => usage.limits = limits,
    }
}

impl State {
    /// Where the adapter of this session, which runs `agent`, sends its events.
    pub(super) fn events(&self, id: &SessionId, agent: String) -> Events {
        let this = self.this.clone();
        let id = id.clone();
        let db = self.db.clone();
        Events::fallible(move |event| {
            let _span = session_span(&id);
            let Some(hub) = this.upgrade().map(Hub) else {
                anyhow::bail!("The server is stopping.");
            };
            let handled = preload(&hub, &db, &id, &agent, &event).and_then(|preloaded| {
                let mut state = hub.0.lock();
                let handled = state.on_event(&id, event, preloaded);
                state.dispatch();
                state.publish(&id);
                handled
            });
            handled.inspect_err(|error| tracing::error!("{error:#}"))
        })
    }

    fn on_event(&mut self, id: &SessionId, event: Event, preloaded: Preloaded) -> Result<()> {
        match event {
            Event::Asked { key, content } => self.ask(
                id,
                key,
                *content,
                preloaded.plan,
                preloaded.request.as_ref(),
            ),
            Event::Committing { key } => self.open_prompts.commit(id, &key, now())?,
            Event::Delivery { key, delivery } => {
                let input = Input::Delivery(delivery);
                self.open_prompts.tell(id, &key, input, now());
            }
            Event::Resolved { key, resolution } => {
                let input = Input::Resolved(resolution);
                self.open_prompts.tell(id, &key, input, now());
            }
            Event::Synced => {
                self.open_prompts.tell_all(id, &Input::Synced, now());
                // A new link has not been told what waits.
                self.live(id)?.awaited = Steering::NONE;
            }
            Event::Screen(screen) => self.mirror(id, screen),

            Event::Activity(activity) => self.on_activity(id, activity)?,
            Event::Sent {
                id: message,
                result,
            } => self.on_sent(id, &message, result)?,
            Event::FollowUp(text) => {
                let unique = uuid::Uuid::new_v4().to_string();
                self.live(id)?.queue.push_follow_up(&unique, text);
            }
            Event::Done { ticket, result } => {
                if let Some((_, waiter)) = self.tickets.remove(&ticket) {
                    // The caller may have hung up.
                    let _ = waiter.send(result);
                }
            }

            Event::Modes { current, available } => {
                let live = self.live(id)?;
                live.queue.note_mode(&current);
                let session = &mut live.record.session;
                if session.mode.as_ref() != Some(&current) {
                    tracing::info!(mode = current, "the mode has changed");
                }
                session.mode = Some(current);
                session.modes = available;
            }
            Event::Conversation(conversation) => {
                let session = &mut self.live(id)?.record.session;
                if session.conversation_id.as_ref() != Some(&conversation.id) {
                    tracing::info!(conversation = conversation.id, "the conversation is known");
                }
                session.conversation_id = Some(conversation.id);
            }
            Event::Trouble(trouble) => self.live(id)?.agent_trouble = trouble,
            Event::Capabilities(capabilities) => {
                self.live(id)?.record.session.capabilities = capabilities;
            }
            Event::CanSteer(can_steer) => {
                let capabilities = &mut self.live(id)?.record.session.capabilities;
                capabilities.retain(|it| *it != Capability::Steer);
                capabilities.extend(can_steer.then_some(Capability::Steer));
            }
            Event::Opening(opening) => self.live(id)?.opening = opening,
            Event::Usage(update) => apply(update, &mut self.live(id)?.record.session.usage),
            Event::Models(models) => self.live(id)?.models = models,
            Event::Commands(commands) => self.live(id)?.slash_commands = Some(commands),
            Event::Conversations(all) => {
                let agent = self.live(id)?.record.session.agent.clone();
                self.conversations.insert(agent, all);
            }
            Event::Folder(folder) => {
                self.live(id)?.record.session.cwd = folder.display().to_string();
            }
            Event::Memo(memo) => self.live(id)?.record.memo = Some(memo),

            Event::Item(entry) => self.put_row(id, entry)?,
            Event::Append { id: row, text } => self.append(id, row, &text)?,
            Event::Rename { from, to } => self.rename_row(id, &from, to)?,
            Event::Remove(rows) => self.remove_rows(id, rows)?,
            Event::Truncate { from } => self.truncate(id, &from)?,
            Event::Older { conversation, .. } => {
                self.set_history(id, conversation, preloaded.history)?;
            }

            Event::Exited(exit) => self.on_exit(id, exit)?,
        }
        Ok(())
    }
}
