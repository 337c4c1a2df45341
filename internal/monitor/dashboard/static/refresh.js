// Refreshes the page in place. It changes only what differs, so that focus, typed text,
// open sections and the scroll position stay. The page works without it.
"use strict";

const interval = 15000;
const paused = document.getElementById("paused");
const offline = document.getElementById("offline");
let busy = false;

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// morph pairs children by their id, and those without one by their order.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || (old.nodeName === "FORM" && old.contains(document.activeElement))) return;
  copyAttributes(old, fresh);
  const unpaired = [...old.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const index = unpaired.findIndex((other) => other.nodeName === child.nodeName && other.id === child.id);
    if (index < 0) return child;
    const [partner] = unpaired.splice(index, 1);
    morph(partner, child);
    return partner;
  });
  for (const child of unpaired) child.remove();
  children.forEach((child, index) => {
    if (old.childNodes[index] !== child) old.insertBefore(child, old.childNodes[index] ?? null);
  });
}

// landmarks are what has the focus and the rows in sight, each with its place on the screen.
// A reader at the very top is waiting for news, and stays there.
function landmarks() {
  const rows = scrollY > 0 ? document.querySelectorAll("main :is(tr, details, section)[id]") : [];
  return [...document.querySelectorAll("main :focus"), ...rows]
    .map((element) => ({ element, top: element.getBoundingClientRect().top }))
    .filter(({ top }) => top >= 0 && top < innerHeight);
}

async function refresh() {
  if (busy || document.hidden || paused.checked) return;
  busy = true;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(4 * interval) });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    const fresh = new DOMParser().parseFromString(text, "text/html");
    const focused = document.activeElement;
    const places = landmarks();
    document.title = fresh.title;
    morph(document.body, fresh.body);
    // An element that is moved loses the focus.
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
    const place = places.find(({ element }) => element.isConnected);
    if (place) scrollBy(0, place.element.getBoundingClientRect().top - place.top);
    offline.hidden = true;
  } catch (error) {
    offline.textContent = `This page is out of date, since raftup dashboard does not answer: ${error.message}`;
    offline.hidden = false;
  } finally {
    busy = false;
  }
}

paused.parentElement.hidden = false;
paused.addEventListener("change", refresh);
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, interval);
