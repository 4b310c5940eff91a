// The service worker: the offline shell, and notifications. The bundler fills in the build and its files, and
// puts `crates/tools/src/sign.js` before it.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const ROOT = worker.registration.scope;
const SHELLS = `${ROOT} shell `;
const SHELL = `${SHELLS}__BUILD_ID__`;
const ASSETS = ["__ASSETS__"];
/** A worker cannot read the page's storage, so the page hands it the token for a notification's buttons. */
const LOGIN = `${ROOT} login`;

/**
 * @typedef {object} Push
 * @property {string} title
 * @property {string} body
 * @property {string} url
 * @property {string} tag
 * @property {string} [requestId]
 * @property {string} [contentHash]
 * @property {{action: string, title: string}[]} actions
 * @property {number} count
 * @property {string[]} [open]
 */

worker.addEventListener("install", (event) => {
  const files = ASSETS.filter((name) => !name.endsWith(".png")).map((name) => (name === "index.html" ? "./" : name));
  event.waitUntil(
    caches
      .open(SHELL)
      .then((cache) => cache.addAll(files))
      .then(() => worker.skipWaiting()),
  );
});

worker.addEventListener("activate", (event) => {
  const dropOlder = async () => {
    const older = (await caches.keys()).filter((name) => name.startsWith(SHELLS) && name !== SHELL);
    await Promise.all(older.map((name) => caches.delete(name)));
    await worker.clients.claim();
  };
  event.waitUntil(dropOlder());
});

worker.addEventListener("fetch", (event) => {
  const path = new URL(event.request.url).pathname.slice(new URL(ROOT).pathname.length);
  const isPage = event.request.mode === "navigate" && (path === "" || path.startsWith("s/"));
  if (isPage || ASSETS.includes(path)) {
    const cached = caches.match(isPage ? ROOT : ROOT + path, { cacheName: SHELL, ignoreVary: true });
    event.respondWith(cached.then((response) => response ?? fetch(event.request)));
  }
});

/** @param {string[]} open The prompts that still wait. */
async function closeStale(open) {
  for (const shown of await worker.registration.getNotifications()) {
    if (shown.data?.requestId && !open.includes(shown.data.requestId)) shown.close();
  }
}

worker.addEventListener("message", (event) => {
  /** @type {{open: string[], token?: string}} */
  const { open, token } = event.data;
  const kept = caches.open(LOGIN).then((cache) => cache.put(ROOT, new Response(token ?? "")));
  // A page that was still loading when the worker became active was not claimed then.
  event.waitUntil(Promise.all([kept, closeStale(open), worker.clients.claim()]));
});

// Browsers end the subscription of a worker that takes a push and shows nothing.
worker.addEventListener("push", (event) => {
  const show = async () => {
    /** @type {Push} */
    let push = { title: "Beckon", body: "An agent needs you.", url: ROOT, tag: "beckon", actions: [], count: 0 };
    try {
      push = { ...push, ...event.data?.json() };
    } catch {
      // The plain notification will do.
    }
    if (push.open) await closeStale(push.open);
    const { title, body, tag, actions } = push;
    const options = { body, tag, actions, renotify: true, icon: "icon-192.png", data: push };
    await worker.registration.showNotification(title, options);
    await worker.navigator.setAppBadge?.(push.count).catch(() => {});
  };
  event.waitUntil(show());
});

/**
 * @param {Push} push
 * @param {string} option
 * @returns {Promise<string | undefined>} Why the answer was not delivered.
 */
async function answer(push, option) {
  try {
    const token = await (await caches.match(ROOT, { cacheName: LOGIN }))?.text();
    const { requestId, contentHash } = push;
    const body = JSON.stringify({ requestId, responseId: crypto.randomUUID(), contentHash, selectedOption: option });
    const signature = await signRequest(ROOT, token ?? "", "prompts/answer", body);
    const headers = { Authorization: `Bearer ${token}`, "Beckon-Signature": signature };
    const reply = await fetch("api/prompts/answer", { method: "POST", headers, body });
    const { result, message } = await reply.json();
    return result === "delivered" ? undefined : (message ?? "Open Beckon to see why.");
  } catch {
    return "Beckon cannot be reached.";
  }
}

worker.addEventListener("notificationclick", (event) => {
  /** @type {Push} */
  const push = event.notification.data;
  const act = async () => {
    event.notification.close();
    if (event.action) {
      const body = await answer(push, event.action);
      if (body) await worker.registration.showNotification("Your answer may not have arrived", { body, data: push });
      return;
    }
    // The server names its public address, and this browser may know it by another.
    const url = ROOT + push.url.slice(push.url.lastIndexOf("/s/") + 1).replace(/^https?:.*/, "");
    const [page] = await worker.clients.matchAll({ type: "window" });
    page?.postMessage(url);
    await (page ? page.focus() : worker.clients.openWindow(url));
  };
  event.waitUntil(act());
});
