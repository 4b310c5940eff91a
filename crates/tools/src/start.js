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
