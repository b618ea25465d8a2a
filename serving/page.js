"use strict";
// Whatever comes from the model or the user enters the page as a text node, never as HTML.

const PNG_START = "iVBORw0KGgo";
const byId = (id) => document.getElementById(id);
let paths = {};

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  const token = byId("token").value.trim();
  if (token) headers.Authorization = `Bearer ${token}`;
  const method = body === undefined ? "GET" : "POST";
  const response = await fetch(`.${path}`, { method, headers, body });
  if (response.status === 401) byId("login").hidden = false;
  const content = await response.json();
  if (!response.ok) throw new Error(content.error);
  return content;
}

/** A handler that shows the error of `action`, if it fails. */
function reporting(action) {
  return async (event) => {
    event?.preventDefault();
    byId("error").textContent = "";
    try {
      await action();
    } catch (error) {
      byId("error").textContent = error.message;
    }
  };
}

/** What was typed, as the schema wants it. The server explains what does not suit. */
function valueOf(text, types) {
  if (!text.trim()) return types.includes("null") || !types.includes("string") ? null : text;
  if (types.includes("string") && !types.includes("array")) return text;
  try {
    const value = JSON.parse(text);
    return types.includes("string") && !Array.isArray(value) ? text : value;
  } catch {
    return text;
  }
}

function imageInput(change) {
  const input = element("input", { type: "file", accept: "image/*" });
  input.onchange = () => {
    const reader = new FileReader();
    reader.onload = () => change(reader.result);
    if (input.files.length) reader.readAsDataURL(input.files[0]);
  };
  return input;
}

/** A labelled input, which calls `change` with each new value. */
function field(name, schema, value, change) {
  const label = element("label", {}, element("span", {}, name));
  if (schema.contentEncoding) {
    label.append(imageInput(change));
    return label;
  }
  const text = typeof value === "string" ? value : value === undefined ? "" : JSON.stringify(value);
  const input = element(schema.maxLength ? "textarea" : "input", { value: text });
  if (schema.type === "boolean") input.placeholder = "false";
  input.oninput = () => change(valueOf(input.value, [schema.type].flat()));
  label.append(input);
  if (schema.examples?.length > 1) {
    const options = schema.examples.map((each) => element("option", { value: each }));
    const choices = element("datalist", { id: `choices-${encodeURIComponent(name)}` }, ...options);
    input.setAttribute("list", choices.id);
    label.append(choices);
  }
  return label;
}

function showForm() {
  const { schema, example } = paths[byId("path").value].post.requestBody.content["application/json"];
  const body = structuredClone(example);
  const show = () => (byId("body").value = JSON.stringify(body, null, 2));
  const bound = (holder, key, name, own, isOptional) =>
    field(name, own, holder[key], (value) => {
      holder[key] = value === null && isOptional ? undefined : value;
      show();
    });
  const fields = Object.entries(schema.properties).flatMap(([key, own]) => {
    if (key === "prompts") return [bound(body.prompts, 0, "prompt", own.items.anyOf[0], false)];
    if (key !== "rows") return own.type === "array" ? [] : [bound(body, key, key, own, true)];
    return Object.entries(own.items.properties).map(([name, cell]) =>
      bound(body.rows[0], name, name, cell, !own.items.required.includes(name)),
    );
  });
  byId("fields").replaceChildren(...fields);
  byId("raw").open = "history" in schema.properties; // a table is written only there
  byId("answer").replaceChildren();
  show();
}

function shown(value) {
  if (Array.isArray(value)) return value.map(shown).join(", ");
  if (typeof value === "number" && !Number.isInteger(value)) return `${+value.toPrecision(6)}`;
  if (typeof value !== "string" || !value.startsWith(PNG_START)) return String(value);
  return element("img", { src: `data:image/png;base64,${value}`, alt: "The predicted image" });
}

/** The rows of a table: a column for each title; or for a single answer, a row for each. */
function tableRows(key, items) {
  const isObject = (item) => typeof item === "object" && !Array.isArray(item);
  const objects = items.map((item) => (isObject(item) ? item : { [key]: item }));
  const cell = (tag) => (value) => element(tag, {}, shown(value));
  const titles = Object.keys(objects[0] ?? {});
  if (objects.length === 1) return titles.map((t) => [cell("th")(t), cell("td")(objects[0][t])]);
  return [titles.map(cell("th")), ...objects.map((each) => Object.values(each).map(cell("td")))];
}

async function send() {
  byId("answer").replaceChildren();
  byId("send").disabled = true;
  try {
    const [[key, items]] = Object.entries(await call(byId("path").value, byId("body").value));
    const table = element("table");
    for (const cells of tableRows(key, items)) table.append(element("tr", {}, ...cells));
    byId("answer").append(table);
  } finally {
    byId("send").disabled = false;
  }
}

async function start() {
  const description = await call("/openapi.json");
  paths = description.paths;
  document.title = byId("title").textContent = description.info.title;
  const offered = Object.keys(paths).filter((path) => paths[path].post);
  byId("path").replaceChildren(...offered.map((path) => element("option", {}, path)));
  byId("login").hidden = true;
  byId("ask").hidden = false;
  showForm();
}

byId("path").onchange = showForm;
byId("ask").onsubmit = reporting(send);
byId("login").onsubmit = reporting(start);
reporting(start)();
