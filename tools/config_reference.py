"""Prints docs/config-reference.md, from the comments in the schema."""

from google.protobuf.descriptor import FieldDescriptor

from oarlock import proto
from oarlock.proto.schema import field_docs, field_help, is_repeated, message_doc

INTRODUCTION = """\
# Config reference

Every field of a config, made from the schema in `proto/` by `make generate`. A config file is a
TrainerConfig, and each link in the Type column leads to the fields within that one. To learn how
they fit together, start with [Configs](configs.md). The [layer reference](layers.md) says which
fields each layer takes."""


def messages(descriptor, found: list) -> list:
    """Every message that a documented field leads to."""
    if descriptor not in found and field_docs(descriptor):
        found.append(descriptor)
        for name in field_docs(descriptor):
            if inner := descriptor.fields_by_name[name].message_type:
                messages(inner, found)
    return found


def kind(field) -> str:
    """A field's type, in words."""
    if field.message_type and not field_docs(field.message_type):
        name = field.message_type.name  # it has no section to link to
    elif field.message_type:
        name = f"[{field.message_type.name}](#{field.message_type.name.lower()})"
    else:
        names = {
            FieldDescriptor.TYPE_STRING: "text",
            FieldDescriptor.TYPE_BOOL: "boolean",
            FieldDescriptor.TYPE_DOUBLE: "number",
        }
        name = names.get(field.type, "integer")
    return f"list of {name}" if is_repeated(field) else name


if __name__ == "__main__":
    print(INTRODUCTION)
    for descriptor in messages(proto.TrainerConfig.DESCRIPTOR, []):
        print(f"\n## {descriptor.name}\n\n{message_doc(descriptor)}\n")
        print("| Field | Type | Meaning |\n|---|---|---|")
        for name, doc in field_help(descriptor).items():
            field = descriptor.fields_by_name[name]
            meaning = doc.replace("<", "&lt;").replace(" _", r" \_")
            print(f"| `{name}` | {kind(field)} | {meaning} |")
