"""How the user's structs begin and end: constructors, member initialisers and destructors."""

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import Place, Type
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.calls import Calls
from inspector.checks.interpreter.storage import Block
from inspector.frontend import walk


class Objects(Calls):
    def run_body(self, definition: Node) -> None:
        for child in definition.named_children if self.this else ():
            if child.type == "field_initializer_list":
                for initializer in walk.operands(child):
                    parts = walk.operands(initializer)
                    if len(parts) > 1 and self.this:
                        name, arguments = self.program.last_name(parts[0]), walk.operands(parts[-1])
                        self._initialise_part(self.this, name, arguments, initializer)
        self.run(definition.child_by_field_name("body"))

    def _initialise_part(self, owner: Place, name: str, arguments: list[Node], node: Node) -> None:
        """A member, or the base of that name."""
        type = self.field_type(owner.type, name)
        if type is None:
            if name in self.program.lineage(owner.type.name)[1:]:
                self.initialise(replace(owner, type=Type(name)), arguments, node)
            return
        member = Place(owner.memory, (*owner.path, name), type)
        if not type.layers and self.program.functions.get((type.name, type.name)):
            given = [self.evaluate(argument) for argument in arguments]
            self._construct_or_copy(member, given, node)
        elif arguments:
            first = arguments[0]
            self.write(
                member, self.address(self.place(first)) if type.is_reference else self.value(first), first
            )

    def _construct_or_copy(self, place: Place, given: list[Value | Place], node: Node) -> None:
        name = place.type.name
        if len(given) == 1 and isinstance(given[0], Place) and given[0].type.name == name:
            self.write(place, self.read(given[0], node), node)
        elif fitting := [each for each in self.program.functions[name, name] if each.accepts(len(given))]:
            self.enter(self._best(fitting, given, node), place, given, node)

    def construct(self, type: Type, arguments: list[Node], node: Node) -> Value | Place:
        if type.atomic and type.is_reference and arguments:
            target = self.place(arguments[0])
            return Place(target.memory, target.path, type.inner)
        if type.name in self.program.records and not type.layers:
            place = self.whole(self.variable("", type, None))
            self.initialise(place, arguments, node)
            return place
        given = tuple(map(self.value, arguments))
        if len(given) == 1:
            return self.converted(given[0], type, self.text_of(arguments[0]))
        for value in given:
            self.let_escape(value)
        is_spelt_out = type.name.endswith(str(len(given)))
        return self.values.apply("vector" if is_spelt_out else "call", type.name, given)

    def initialise(self, place: Place, arguments: list[Node], node: Node) -> None:
        """Runs a struct's constructor, or fills in its members in order."""
        name = place.type.name
        if self._call(self.program.functions.get((name, name), []), place, arguments, node) is None:
            for member, argument in zip(self.program.records[name].fields, arguments, strict=False):
                if argument.type == "initializer_pair":  # .member = value
                    member = self.text_of(argument.child_by_field_name("designator")).lstrip(". ")
                    argument = argument.child_by_field_name("value") or argument
                type = self.field_type(place.type, member)
                if (
                    type
                    and not type.layers
                    and type.name in self.program.records
                    and argument.type == "initializer_list"
                ):
                    self.initialise(self.member(place, member, argument), walk.operands(argument), argument)
                else:
                    self._initialise_part(place, member, [argument], argument)

    def destroy(self, blocks: list[Block]) -> None:
        for block in reversed(blocks):
            for place in reversed(block.objects):
                if self.tail and place.memory.declaration:
                    self._destroy(place, place.memory.declaration)

    def _destroy(self, place: Place, node: Node) -> None:
        """Its own destructor, then those of its members and bases."""
        if not self.program.has_destructors:
            return
        self.program.spend(node)
        self.deeper()
        for name in self.program.lineage(place.type.name):
            self._call(self.program.functions.get((name, f"~{name}"), []), place, [], node)
            for member in reversed(self.program.records[name].fields):
                type = self.field_type(place.type, member)
                if type and not type.layers and type.name != name and type.name in self.program.records:
                    self._destroy(Place(place.memory, (*place.path, member), type), node)
        self.nesting -= 1
