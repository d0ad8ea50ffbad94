"""All that is particular to JavaScript and TypeScript libraries. What runs in Node.js is in `harness/audit/node`."""
