// Signs requests, for the page and for the service worker: the bundler puts it before each. The format is that of
// `src/ws_types/signature.rs`. The private key cannot be exported, and stays in this origin's IndexedDB.

/** @typedef {{key: CryptoKey, skew: number}} Signer */

/**
 * The login that was last prepared. `epoch` moves when this device's clock is set, or the device has slept.
 * @type {{token: string, epoch: number, signer: Signer | undefined} | undefined}
 */
let prepared;

/** After this a request goes unsigned, and the server says so if that will not do. */
const STORAGE_TIMEOUT_MS = 10000;

/** @type {Promise<unknown>} */
let lastSigning = Promise.resolve();

/** @param {ArrayBuffer} bytes */
function toHex(bytes) {
  return Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * @param {IDBRequest} request
 * @returns {Promise<any>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
    // WebKit freezes a page that is left, and a transaction that it has open holds up those of every later page.
    request.transaction?.commit();
    setTimeout(reject, STORAGE_TIMEOUT_MS);
  });
}

/**
 * This device's keys for one server, as they read back from storage.
 * @param {string} root
 * @returns {Promise<CryptoKeyPair | undefined>}
 */
async function keysFor(root) {
  const opening = indexedDB.open("beckon-keys");
  opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
  /** @type {IDBDatabase} */
  const database = await resultOf(opening);
  /** @param {IDBTransactionMode} mode */
  const store = (mode) => database.transaction("keys", mode, { durability: "strict" }).objectStore("keys");
  try {
    if (!(await resultOf(store("readonly").get(root)))) {
      const keys = await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign"]);
      // If another tab was first, this fails and its keys stand.
      await resultOf(store("readwrite").add(keys, root)).catch(() => {});
    }
    return await resultOf(store("readonly").get(root));
  } finally {
    database.close();
  }
}

/**
 * Learns the server's time, and gives it this device's key if it has none.
 * @param {string} root
 * @param {string} token
 * @returns {Promise<Signer | undefined>}
 */
async function prepare(root, token) {
  // A browser on plain HTTP has no `crypto.subtle`, and a private window may have no storage.
  const keys = crypto.subtle && (await keysFor(root).catch(() => {}));
  if (!keys) return undefined;
  /** @type {(name: string, request: object) => Promise<any>} */
  const call = async (name, request) => {
    const headers = { Authorization: `Bearer ${token}` };
    const signal = AbortSignal.timeout(20000);
    const reply = await fetch(`${root}api/${name}`, { method: "POST", headers, signal, body: JSON.stringify(request) });
    return reply.json();
  };
  const { now, device } = await call("server/describe", {});
  if (!device) return undefined;
  const skew = now - Date.now();
  if (!device.signs) {
    await call("devices/add-key", { publicKey: toHex(await crypto.subtle.exportKey("raw", keys.publicKey)) });
  }
  return { key: keys.privateKey, skew };
}

/**
 * A request's signature, or "" where this device cannot sign. They are ready in the order in which they were asked for.
 * @param {string} root The app's address.
 * @param {string} token
 * @param {string} name
 * @param {string | Blob} body
 * @returns {Promise<string>}
 */
function signRequest(root, token, name, body) {
  const sign = async () => {
    const epoch = Date.now() - performance.now();
    if (!prepared?.signer || prepared.token !== token || Math.abs(prepared.epoch - epoch) > 30000) {
      prepared = { token, epoch, signer: await prepare(root, token) };
    }
    if (!prepared.signer) return "";
    const { key, skew } = prepared.signer;
    // A blob is read through the browser's main process, which an answer should not wait for.
    const bytes = typeof body === "string" ? new TextEncoder().encode(body) : await body.arrayBuffer();
    const hash = toHex(await crypto.subtle.digest("SHA-256", bytes));
    const fields = [Date.now() + skew, crypto.randomUUID(), hash];
    const statement = new TextEncoder().encode(["beckon-signature-1", name, ...fields].join("\n"));
    const value = await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, key, statement);
    return [...fields, toHex(value)].join(".");
  };
  const signing = lastSigning.then(sign);
  lastSigning = signing.catch(() => {});
  return signing;
}

// For `src/browser/api.rs`.
Object.assign(self, { signRequest });
