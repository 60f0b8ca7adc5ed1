// On a phone, the theme leaves the contents drawer open over the section that was chosen.
addEventListener("click", event => {
  if (!event.target.closest(".bd-sidebar-secondary a")) return;
  for (const toggle of document.querySelectorAll("input.sidebar-toggle")) toggle.checked = false;
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
});
