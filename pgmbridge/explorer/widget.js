// Shows the pictures that Python makes, lights up nodes, and reports clicks. Users' text goes in as text only.

const FRAME = `
  <div class="controls">
    <label><input type="checkbox"> <span></span></label>
    <button type="button">Clear evidence</button>
    <span role="status"></span>
  </div>
  <p role="alert"></p>
  <div class="panels"></div>`;

// Make a node like another by changing only what differs, since laying out text is the slow part of a click.
function update(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName || shown.nodeType === Node.TEXT_NODE) return shown.replaceWith(wanted);
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const children = [...wanted.childNodes];
  if (children.length !== shown.childNodes.length) return shown.replaceChildren(...children);
  [...shown.childNodes].forEach((child, i) => update(child, children[i]));
}

function render({ model, el }) {
  el.classList.add("pgmbridge-explorer", "tex2jax_ignore", "mathjax_ignore");
  el.setAttribute("data-lm-suppress-shortcuts", "true"); // or JupyterLab would take the arrow keys
  el.innerHTML = FRAME;
  const find = (selector) => el.querySelector(selector);
  const buttons = () => [...el.querySelectorAll("[data-state]")];
  const variableOf = (node) => node?.closest("[data-variable]")?.dataset.variable;

  function show() {
    const view = model.get("view");
    const focused = buttons().indexOf(document.activeElement);
    const panels = find(".panels").cloneNode();
    panels.append(...view.panels.map(figure));
    for (const button of panels.querySelectorAll("[data-state]")) button.tabIndex = button.dataset.state === "0" ? 0 : -1;
    update(find(".panels"), panels);
    find("label span").textContent = view.switch;
    find("input").checked = view.estimating;
    find("[role=status]").textContent = view.status;
    find("[role=alert]").textContent = view.problem;
    buttons()[focused]?.focus({ preventScroll: true });
    light(variableOf(el.querySelector("[data-variable]:hover") ?? buttons()[focused]));
  }

  function figure({ title, note, svg }) {
    const node = document.createElement("figure");
    node.innerHTML = `<figcaption></figcaption>${svg}<small></small>`;
    node.querySelector("figcaption").textContent = title;
    node.querySelector("small").textContent = note;
    node.style.flexBasis = `${0.7 * node.querySelector("svg").getAttribute("width")}px`;
    return node;
  }

  function light(variable) {
    for (const node of el.querySelectorAll("[data-lit-by]")) {
      node.classList.toggle("pointed", variable !== undefined && node.dataset.variable === variable);
      node.classList.toggle("lit", node.dataset.litBy.split(" ").includes(variable));
    }
  }

  function toggle(button) {
    model.send({ action: "toggle", variable: variableOf(button), state: Number(button.dataset.state) });
  }

  function press(event) {
    const at = buttons().indexOf(event.target);
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    if (event.key === "Escape") model.send({ action: "clear" });
    else if (at >= 0 && step) buttons()[at + step]?.focus();
    else if (at >= 0 && (event.key === "Enter" || event.key === " ")) toggle(event.target);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  el.addEventListener("click", (event) => event.target.matches("[data-state]") && toggle(event.target));
  el.addEventListener("keydown", press);
  el.addEventListener("pointerover", (event) => light(variableOf(event.target)));
  el.addEventListener("pointerleave", () => light(undefined));
  el.addEventListener("focusin", (event) => light(variableOf(event.target)));
  find("input").addEventListener("change", (event) => model.send({ action: "estimate", on: event.target.checked }));
  find("button").addEventListener("click", () => model.send({ action: "clear" }));
  model.on("change:view", show);
  show();
  return () => model.off("change:view", show);
}

export default { render };
