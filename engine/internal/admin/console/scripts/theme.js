// The choice between light and dark, which this browser remembers.

const key = "gannet-theme";

export const themes = ["system", "light", "dark"];

export const currentTheme = () => document.documentElement.dataset.theme;

export function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem(key, theme);
}

document.documentElement.dataset.theme = localStorage.getItem(key) ?? "system";
