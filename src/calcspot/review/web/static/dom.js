// Building the page. Text goes in as text nodes only, so no name or header can become markup.

/** @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * An element: `h("p.quiet", {title: "Hint"}, "text", child)`. Children that are null or false are left out.
 * @returns {any}
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const shown = new WeakMap();

/** Rebuild an element's content only when `facts` change, so that open menus and focus survive a redraw. */
export function fill(element, facts, build) {
  const signature = JSON.stringify(facts);
  if (shown.get(element) === signature) return;
  shown.set(element, signature);
  element.replaceChildren(...present([build(facts)]));
}

export const write = (id, text) => fill(byId(id), text, () => text);

/** @returns {HTMLButtonElement[]} */
export const buttonsWith = (attribute) =>
  [...document.querySelectorAll("button")].filter((one) => one.hasAttribute(attribute));

export const toggle = (label, pressed, onclick, more) =>
  h("button", { ariaPressed: String(pressed), onclick, ...more }, label);

/** A menu of `[value, label]` pairs. A null value stands for "not set". */
export function menu(label, options, value, onchoose, disabled = false) {
  const items = options.map(([option, text]) => h("option", { selected: option === value }, text));
  const onchange = ({ target }) => onchoose(options[target.selectedIndex][0]);
  return h("select", { ariaLabel: label, onchange, disabled }, items);
}

export const definitions = (rows) =>
  h(
    "dl",
    rows.filter((row) => row?.[1]).map(([term, value]) => [h("dt", { title: term }, term), h("dd", value)]),
  );

/** @param {number} n */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
