//! Images and other files for the next message. Each is uploaded as soon as it is chosen.

use leptos::{html, prelude::*};
use web_sys::FileList;

use crate::{
    browser::{self, api, storage},
    components::{
        controls::{group, icon_button, live, text},
        icon::{icon, icons},
    },
    hooks::Chat,
    state::Tone,
    ws_types::{MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS},
};

/// The files that are attached to a draft, and those still uploading.
#[derive(Clone, Copy)]
pub struct Attachments {
    chat: Chat,
    /// Each is an upload's id, a space, and the file's name.
    ready: RwSignal<Vec<String>>,
    pub uploading: RwSignal<u32>,
}

impl Attachments {
    /// With those that were kept from before a reload.
    pub fn new(chat: Chat) -> Self {
        let key = format!("attached:{}", chat.session_id());
        let ready: RwSignal<Vec<String>> = RwSignal::new(
            storage::get(&key)
                .unwrap_or_default()
                .lines()
                .map(Into::into)
                .collect(),
        );
        Effect::new(move || {
            if ready.read().is_empty() {
                storage::remove(&key)
            } else {
                storage::set(&key, &ready.read().join("\n"));
            }
        });
        Self {
            chat,
            ready,
            uploading: RwSignal::new(0),
        }
    }

    pub fn is_empty(self) -> bool {
        self.ready.read().is_empty()
    }

    pub fn take(self) -> Vec<String> {
        self.ready
            .write()
            .drain(..)
            .filter_map(|entry| Some(entry.split_once(' ')?.0.to_owned()))
            .collect()
    }

    pub fn add(self, files: Option<FileList>) {
        for file in files
            .iter()
            .flat_map(|files| (0..files.length()).filter_map(|index| files.get(index)))
        {
            let held = self.ready.read_untracked().len() + self.uploading.get_untracked() as usize;
            if held >= MAX_ATTACHMENTS {
                let limit = format!(
                    "A message takes at most {MAX_ATTACHMENTS} files, so the rest were not attached."
                );
                return self.chat.connection.notify(Tone::Problem, limit);
            }
            self.uploading.update(|count| *count += 1);
            browser::spawn(async move {
                let too_large = file.size() > MAX_ATTACHMENT_BYTES as f64;
                let uploaded = if too_large {
                    Err("it is larger than 20 MB".into())
                } else {
                    api::upload(&file).await
                };
                self.uploading.try_update(|count| *count -= 1);
                match uploaded {
                    Ok(id) => {
                        let entry = format!("{} {}", id.trim_matches('"'), file.name());
                        self.ready.try_update(|all| all.push(entry));
                    }
                    Err(why) => self.chat.connection.notify(
                        Tone::Problem,
                        format!("{} was not attached: {why}", file.name()),
                    ),
                }
            });
        }
    }

    pub fn chips(self) -> AnyView {
        let chip = move |(index, entry): (usize, String)| {
            let remove = icon_button(icons::CLOSE, "Remove the attachment", move || {
                drop(self.ready.write().remove(index))
            });
            group(
                "chip",
                vec![
                    icon(icons::ATTACH),
                    text("truncate", entry.split_once(' ').unwrap_or_default().1),
                    remove,
                ],
            )
        };
        live(move || {
            let busy = (self.uploading.get() > 0).then(|| text("spinner", ""));
            group(
                "chips",
                self.ready
                    .get()
                    .into_iter()
                    .enumerate()
                    .map(chip)
                    .chain(busy)
                    .collect(),
            )
        })
    }

    pub fn button(self) -> AnyView {
        self.picker(icons::ATTACH, "Attach a file", None)
    }

    pub fn camera_button(self) -> AnyView {
        self.picker(icons::CAMERA, "Take a photo", Some("environment"))
    }

    /// With a `camera`, it takes a photo. Otherwise it offers any file.
    fn picker(
        self,
        path: &'static str,
        label: &'static str,
        camera: Option<&'static str>,
    ) -> AnyView {
        let input = NodeRef::<html::Input>::new();
        let chosen = move |event: web_sys::Event| {
            let input: web_sys::HtmlInputElement = event_target(&event);
            self.add(input.files());
            input.set_value("");
        };
        let open_picker = move || {
            if let Some(input) = input.get_untracked() {
                input.click();
            }
        };
        view! {
            <input type="file" multiple hidden accept=camera.map(|_| "image/*") capture=camera node_ref=input on:change=chosen />
            {icon_button(path, label, open_picker)}
        }
        .into_any()
    }
}
