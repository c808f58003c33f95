/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Strings become text nodes, so nothing from a label or a message is ever read as markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string | undefined)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== undefined));
  return made;
}

/**
 * Leaves equal text alone, so that a selection in it survives a redraw.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * Like `setText`, for elements.
 * @param {HTMLElement} parent
 * @param {...Node} children
 */
export function setChildren(parent, ...children) {
  const isSame =
    parent.childNodes.length === children.length &&
    children.every((child, index) => child.isEqualNode(parent.childNodes[index] ?? null));
  if (!isSame) parent.replaceChildren(...children);
}

/**
 * @param {string} state Gives the colour.
 * @param {string} text
 */
export function badge(state, text = state) {
  const made = element("span", "badge", text);
  made.dataset.state = state;
  return made;
}
