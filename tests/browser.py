"""What a reader would lose on a page, at each size that it is read in."""

# A4 less its margins is 174 mm wide.
SIZES = {"phone": (390, "screen"), "desktop": (1280, "screen"), "A4": (658, "print")}
CUT_OFF = """selector => {
  // The book's sidebar slides when the window changes; measure where it ends up.
  for (const slide of document.getAnimations()) if (slide instanceof CSSTransition) slide.finish();
  const lost = [], width = document.documentElement.clientWidth;
  for (const element of document.querySelectorAll(selector)) {
    const box = element.getBoundingClientRect();
    if (!box.width) continue;
    let [left, right, top, bottom] = [0, width, -Infinity, Infinity];
    for (let outer = element.parentElement; outer; outer = outer.parentElement) {
      if (getComputedStyle(outer).overflowX === "visible" || outer.tagName === "HTML") continue;
      const frame = outer.getBoundingClientRect();
      [left, right] = [Math.max(left, frame.left), Math.min(right, frame.right)];
      if (outer.tagName === "svg") [top, bottom] = [frame.top, frame.bottom];
    }
    if (Math.max(left - box.left, box.right - right, top - box.top, box.bottom - bottom) > 2)
      lost.push(element.textContent.slice(0, 60));
    if (element.tagName === "text") {
      const {a, b} = element.getScreenCTM(), size = parseFloat(getComputedStyle(element).fontSize);
      if (size * Math.hypot(a, b) < 8) lost.push(`under 8 px: ${element.textContent}`);
    }
  }
  return lost;
}"""


def cut_off(page, selector="table td, table th, mjx-math, figure svg text"):
    """The cells, formulas and figure labels that run past what holds them, or are too small."""
    page.evaluate("document.querySelectorAll('main details').forEach(each => each.open = true)")
    lost = {}
    for name, (width, media) in SIZES.items():
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        lost[name] = page.evaluate(CUT_OFF, selector)
    page.emulate_media(media="screen")
    return {name: texts for name, texts in lost.items() if texts}
