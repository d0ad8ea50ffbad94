"""Writes the `impl` through which the recorder reads one of the repository's structs or enums."""

from __future__ import annotations

from tokens import Token, find, listed, one_line

PLAIN_ATTRIBUTES = ("cfg", "doc", "allow", "expect", "warn", "deny", "repr", "must_use", "non_exhaustive", "deprecated")


def implementation(item: list[Token], attributes: list[str]) -> str:
    """`item` goes from `struct` or `enum` to its end."""
    first_macro = next((one for one in attributes if not one.startswith(PLAIN_ATTRIBUTES)), "derive")
    # Any macro but a derive may replace the fields.
    if not first_macro.startswith("derive") or any("packed" in one for one in attributes if "repr" in one):
        return ""
    name, after_generics = item[1].text, find(item, 2, "(", "{", ";", "where")
    parameters = [entry[: find(entry, 0, "=")] for _, entry in listed(item[3 : after_generics - 1])]
    arguments = [entry[entry[0].text == "const"].text for entry in parameters]
    bounds = one_line(item[find(item, 2, "where") : -1])
    if item[0].text == "enum":
        variants = (entry for is_always, entry in listed(item[-1].inner) if is_always)
        arms = "".join(_arm(f"Self::{entry[0]}", f"{name}::{entry[0]}", entry[:2][-1]) for entry in variants)
    else:
        arms = _arm("Self", name, item[-1] if item[-1].text == "{" else item[after_generics])
    conditions = "".join(f"#[{one}]" for one in attributes if one.startswith("cfg("))
    return (
        f" {conditions} impl<{', '.join(map(one_line, parameters))}> twinrun_calls::Own"
        f" for {name}<{', '.join(arguments)}> {bounds} {{"
        f" fn parts(&self, __take: twinrun_calls::Taker<'_>) {{ match self {{ {arms} _ => {{}} }} }} }}"
    )


def _arm(path: str, label: str, body: Token) -> str:
    fields = list(listed(body.inner))
    if body.text == "{":
        names = [entry[find(entry, 0, ":") - 1].text for is_always, entry in fields if is_always]
    else:
        names = [str(at) for at in range(len(fields))] if all(is_always for is_always, _ in fields) else []
    pattern = "".join(f"{name}: __{at}, " for at, name in enumerate(names))
    parts = ", ".join(f'("{name}", &__{at})' for at, name in enumerate(names))
    return f'{path} {{ {pattern}.. }} => __take("{label}", &[{parts}]),'
