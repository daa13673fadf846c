// Views are described with h, and render changes only what differs, so that focus,
// selection and typing outlast a refresh. A string is always text, never markup.

const svgNamespace = "http://www.w3.org/2000/svg";

/** The description that each node was last given. */
const described = new WeakMap();

/**
 * Describes an element. The tag may have classes, as in "td.number", and the attributes may be left out.
 * Among them, "on…" is a handler, and "key" identifies an item of a list.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const hasAttributes = children[0]?.constructor === Object;
  const { key, class: more, ...attributes } = hasAttributes ? children.shift() : {};
  attributes.class = [...classes, more].filter(Boolean).join(" ") || null;
  return new Description(tag, key, attributes, children);
}

class Description {
  constructor(tag, key, attributes, children) {
    Object.assign(this, { tag, key, attributes, children });
  }
}

/** Makes the children of an element match. A child that is false or null keeps its place empty. */
export function render(parent, ...children) {
  const spare = new Map([...parent.childNodes].map((node) => [described.get(node)?.identity, node]));
  const nodes = [];
  for (const [place, child] of flatten(children, "")) {
    const isElement = child instanceof Description;
    const identity = isElement ? `${child.tag} ${child.key === undefined ? place : `#${child.key}`}` : place;
    const node = spare.get(identity) ?? (isElement ? create(parent, child.tag) : new Text());
    spare.delete(identity);
    if (isElement) {
      setAttributes(node, described.get(node)?.attributes ?? {}, child.attributes);
      render(node, child.children);
    } else {
      // What is in a text area is sent back, so it must stay as it is.
      const text = parent.localName === "textarea" ? String(child) : spellOut(String(child));
      if (node.data !== text) node.data = text;
    }
    described.set(node, { identity, attributes: child.attributes });
    nodes.push(node);
  }
  spare.forEach((node) => node.remove());
  arrange(parent, nodes);
}

/** Control characters would not be seen, and those of direction can make one name look like another. */
function spellOut(text) {
  return text.replace(/[[\p{Cc}\p{Bidi_Control}]--[\t\n\r]]/gv, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function flatten(child, place) {
  if (Array.isArray(child)) return child.flatMap((each, i) => flatten(each, `${place}/${i}`));
  return child === null || child === undefined || child === false || child === "" ? [] : [[place, child]];
}

function create(parent, tag) {
  const inSVG = tag === "svg" || parent.namespaceURI === svgNamespace;
  return inSVG ? document.createElementNS(svgNamespace, tag) : document.createElement(tag);
}

function setAttributes(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (value === before[name]) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (value === null || value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
}

// A node that is moved loses focus and selection, so the others move around it.
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node.parentNode === parent && node !== next && isInUse(node)) {
      while (next !== node) {
        next = next.nextSibling;
        next.previousSibling.remove();
      }
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
