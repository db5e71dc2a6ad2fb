// Tells the server the browser's time zone, and draws the page again if it was in another.

/** @type {string} */
const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `backroom_zone=${ownZone}`;

/** @returns {boolean} */
function isStored() {
  return document.cookie.split("; ").includes(cookie);
}

if (!isStored()) {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  if (isStored() && document.currentScript?.dataset.zone !== ownZone) {
    location.reload();
  }
}
