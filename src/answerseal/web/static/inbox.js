// The script that every page loads. It gives the page its view: see page.js.

import account from "./account.js";
import list from "./list.js";
import { main, start } from "./page.js";
import request from "./request.js";
import { fetchPage } from "./talk.js";

// A page that an outage kept from loading loads once the outage is over.
async function retry() {
  if (await fetchPage().catch(() => null)) location.reload();
}

const problem = "passing" in main.dataset ? { poll: retry } : {};
start({ request, list, problem }[main.dataset.page] ?? account);
