import { element, setChildren } from "./dom.js";

const ROW_HEIGHT = 52;
const SPARE_ROWS = 4;

/**
 * A list with one chosen row. Only the rows in view are in the document, however long it is.
 * @template Item
 */
export class Listbox {
  #root;
  #rows = element("div", "rows");
  #render;
  #onChoose;
  /** @type {readonly Item[]} */
  #items = [];
  #chosen = -1;

  /**
   * @param {HTMLElement} root
   * @param {(item: Item) => HTMLElement} render
   * @param {(item: Item) => void} onChoose
   */
  constructor(root, render, onChoose) {
    this.#root = root;
    this.#render = render;
    this.#onChoose = onChoose;
    root.append(this.#rows);
    root.addEventListener("scroll", () => this.#draw());
    root.addEventListener("keydown", (event) => this.#onKey(event));
    // Rows are replaced as events arrive, and a click is lost if that happens while it is held.
    this.#rows.addEventListener("mousedown", ({ clientY }) => {
      this.#choose(Math.floor((clientY - this.#rows.getBoundingClientRect().top) / ROW_HEIGHT));
    });
    new ResizeObserver(() => this.#draw()).observe(root);
  }

  /**
   * Scrolls only when another item is chosen, so that new events do not disturb a reader.
   * @param {readonly Item[]} items
   * @param {number} chosen
   */
  show(items, chosen) {
    const hasMoved = items[chosen] !== this.#items[this.#chosen];
    this.#items = [...items];
    this.#chosen = chosen;
    this.#rows.style.height = `${items.length * ROW_HEIGHT}px`;
    if (hasMoved) this.#reveal();
    this.#draw();
  }

  /** @param {number} rows */
  move(rows) {
    this.#choose(this.#chosen + rows);
  }

  /** @param {number} index */
  #choose(index) {
    const item = this.#items[Math.max(0, Math.min(index, this.#items.length - 1))];
    if (item !== undefined) this.#onChoose(item);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const page = Math.max(1, Math.floor(this.#root.clientHeight / ROW_HEIGHT) - 1);
    const rows = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (rows === undefined) return;
    event.preventDefault();
    this.move(rows);
  }

  #reveal() {
    const top = this.#chosen * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.#root;
    this.#root.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
  }

  #draw() {
    const { id, scrollTop, clientHeight } = this.#root;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const count = Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const rows = this.#items.slice(first, first + count).map((item, offset) => {
      const index = first + offset;
      const row = this.#render(item);
      row.id = `${id}-${index}`;
      row.role = "option";
      row.ariaSelected = String(index === this.#chosen);
      row.ariaPosInSet = String(index + 1);
      row.ariaSetSize = String(this.#items.length);
      Object.assign(row.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
      return row;
    });
    setChildren(this.#rows, ...rows);
    this.#root.setAttribute(
      "aria-activedescendant",
      this.#chosen < 0 ? "" : `${id}-${this.#chosen}`,
    );
  }
}
