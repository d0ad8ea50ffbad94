"""Aspects of a result that the driver must know. An aspect is an expression in which `§` stands for the result."""

ITEMS = "list(islice(§, 2000))"
AWAITED = "asyncio.run(§)"
ASYNC_ITEMS = "asyncio.run(first_items(§))"
SCRIPT_ITEMS = "firstItems(§)"
SCRIPT_AWAITED = "(await §)"
#: What a lazy result gives when it is used. An error there is an error of the call.
DELIVERED = (ITEMS, AWAITED, ASYNC_ITEMS, SCRIPT_ITEMS, SCRIPT_AWAITED)
#: The class of a difference, by how its aspect starts.
CLASSES = {"repr(": "repr", "JSON.stringify(": "repr", "str(": "str", "String(": "str", "len(": "len"}
