// Runs while the wasm is still loading, so that the socket's round trips overlap it.
// `src/hooks/socket.rs` takes the socket over, with the frames that have come by then.

try {
  const root = new URL(document.baseURI);
  const token = localStorage.getItem(`beckon:${root.pathname}token`);
  if (token) {
    const address = `${root.href.replace("http", "ws")}ws?frames=slim`;
    const socket = new WebSocket(address, ["beckon", `beckon.token.${token}`]);
    /** @type {string[]} */
    const frames = [];
    socket.onmessage = (event) => frames.push(event.data);
    Object.assign(window, { earlySocket: { socket, token, frames } });
  }
} catch {
  // The browser withholds storage, and the app connects by itself.
}

/** @param {string} name A style sheet beside this script. */
// biome-ignore lint/correctness/noUnusedVariables: The line with which the bundler starts the app calls it.
function addStyle(name) {
  const link = document.createElement("link");
  link.rel = "stylesheet";
  link.href = new URL(name, import.meta.url).href;
  document.head.append(link);
}
