const element = (id) => document.getElementById(id);

element("copy").hidden = !navigator.clipboard;
element("copy").onclick = async () => {
  await navigator.clipboard.writeText(element("command").textContent);
  element("copy").textContent = "Copied";
};

async function poll() {
  const reply = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
  // 204 means that nobody has answered yet. A server that is restarting is waited for too.
  if (!reply || reply.status === 204 || reply.status >= 500) {
    setTimeout(poll, 1000);
    return;
  }
  // This page stays open if the client is an app, and a browser may open one only on a click.
  element("status").textContent = "If your agent has not opened, press Continue.";
  element("copy").hidden = true;
  element("continue").hidden = false;
  location.replace(location.pathname);
}
setTimeout(poll, 1000);
