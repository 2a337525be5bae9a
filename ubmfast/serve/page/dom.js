// Keeping the page in step with its data. Text only ever goes in as textContent, so a name stays text.

export const $ = (selector, parent = document) => parent.querySelector(selector);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** One child from the template for each item. A child is kept while its key is, and so are its focus and clicks. */
export function showList(parent, template, items, keyOf, fill) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const children = items.map((item) => {
    const key = String(keyOf(item));
    const child = old.get(key) ?? $(`template#${template}`).content.firstElementChild.cloneNode(true);
    old.delete(key);
    child.dataset.key = key;
    fill(child, item);
    return child;
  });
  old.forEach((child) => child.remove());
  children.forEach((child, n) => parent.children[n] === child || parent.insertBefore(child, parent.children[n] ?? null));
}
