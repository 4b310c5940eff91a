// The service worker: the offline shell, and notifications. The bundler fills in the build and its files, and
// puts `crates/tools/src/sign.js` before it.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const ROOT = worker.registration.scope;
const SHELLS = `${ROOT} shell `;
const SHELL = `${SHELLS}__BUILD_ID__`;
const ASSETS = ["__ASSETS__"];
/** A worker cannot read the page's storage, so the page hands it the token for a notification's buttons. */
const LOGIN = `${ROOT} login`;
/** An iPhone opens a closed app at its start, whatever address it is given. So a tap's link waits here for the page. */
const TAPPED = `${ROOT} tapped`;
const TAP_LASTS_MS = 60000;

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
 * @property {string} [receipt]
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

/** @param {ExtendableMessageEvent["source"]} page Is sent the link of a tap that has just opened the app. */
async function passOnTap(page) {
  const tap = await (await caches.match(ROOT, { cacheName: TAPPED }))?.json();
  if (tap && (await caches.delete(TAPPED)) && Date.now() - tap.at < TAP_LASTS_MS) page?.postMessage(tap.url);
}

/**
 * @param {string} name
 * @param {object} request
 */
async function call(name, request) {
  const token = await (await caches.match(ROOT, { cacheName: LOGIN }))?.text();
  const body = JSON.stringify(request);
  const signature = await signRequest(ROOT, token ?? "", name, body);
  const headers = { Authorization: `Bearer ${token}`, "Beckon-Signature": signature };
  return (await fetch(`api/${name}`, { method: "POST", headers, body })).json();
}

worker.addEventListener("message", (event) => {
  /** @type {{open: string[], token?: string}} */
  const { open, token } = event.data;
  const kept = caches.open(LOGIN).then((cache) => cache.put(ROOT, new Response(token ?? "")));
  // A page that was still loading when the worker became active was not claimed then.
  event.waitUntil(Promise.all([kept, closeStale(open), passOnTap(event.source), worker.clients.claim()]));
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
    // On an iPhone, the same tag does not replace a notification by itself.
    for (const earlier of await worker.registration.getNotifications({ tag })) earlier.close();
    const options = { body, tag, actions, renotify: true, icon: "icon-192.png", data: push };
    await worker.registration.showNotification(title, options);
    await worker.navigator.setAppBadge?.(push.count).catch(() => {});
    if (push.receipt) await call("push/arrived", { receipt: push.receipt });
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
    const { requestId, contentHash } = push;
    const response = { requestId, responseId: crypto.randomUUID(), contentHash, selectedOption: option };
    const { result, message } = await call("prompts/answer", response);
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
    if (page) {
      page.postMessage(url);
      await page.focus();
      return;
    }
    await (await caches.open(TAPPED)).put(ROOT, new Response(JSON.stringify({ url, at: Date.now() })));
    await worker.clients.openWindow(url);
  };
  event.waitUntil(act());
});
