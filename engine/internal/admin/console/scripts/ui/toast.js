const shownMs = 6000;

/** Says for a moment what has been done. */
export function toast(text) {
  const line = document.createElement("p");
  line.textContent = text;
  document.getElementById("toasts").append(line);
  setTimeout(() => line.remove(), shownMs);
}
