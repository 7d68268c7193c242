// Calls to the server. Addresses are relative, so they carry the token of the page's base.

import { state } from "./state.js";

/** The server answered, and said no. */
export class Refusal extends Error {}

async function call(path, query, options) {
  const address = `api/${path}?${new URLSearchParams({ reader: state.reader, ...query })}`;
  const response = await fetch(address, options).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("the server was started again; open the new address that it printed");
  const { detail } = await response.json().catch(() => ({}));
  const reason = typeof detail === "string" ? detail : `the server answered ${response.status}`;
  throw response.status < 500 ? new Refusal(reason) : new Error(reason);
}

export const get = async (path, query) => (await call(path, query)).json();

export const getBytes = async (path, query) => (await call(path, query)).arrayBuffer();

export async function post(path, body, query) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await call(path, query, options)).json();
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
