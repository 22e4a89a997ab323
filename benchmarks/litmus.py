"""The simulator against the PTX litmus tests of hernanponcedeleon/Dat3M, and the answers recorded with them.

    python benchmarks/litmus.py DAT3M_CHECKOUT

Each test becomes a kernel with one warp for each of its threads, and is run under many schedules.
Three things are counted:

- An outcome that the memory model forbids must never be seen.
- The simulator is sequentially consistent, so it cannot show every outcome that the model allows. Where it
  misses one and the test has a plain access, it should report a race.
- A test that always ends must never be called deadlocked.

Tests of proxies, of several GPUs, and of barriers with operands that PTX does not have are left out.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import numpy as np

from inspector.backends import simulator_plan
from inspector.model.plan import Buffer, Pointer, Read, Start
from inspector.model.progress import CancelToken
from inspector.model.simulation import Card, Schedules, Simulate

SEEDS = 40
REGISTERS = 8
ANSWERS = "dartagnan/src/test/resources/PTXv7_5-{}expected.csv"
LEFT_OUT = re.compile(
    r"proxy|aliases|sust|suld|tld|cold|gpu [1-9]|bar\.cta\.\w+ \w+,|bar\.cta\.(?:arrive|sync r)"
)


class Litmus:
    def __init__(self, text):
        initial, rest = text.partition("\n{")[2].split("}", 1)
        code, self.quantifier, self.condition = re.split(r"(~?exists|forall)", rest, maxsplit=1)
        rows = [[cell.strip() for cell in row.split("|")] for row in code.split(";") if row.strip()]
        self.blocks = [int(re.search(r"cta (\d+)", head)[1]) for head in rows[0]]
        self.threads = [[cell for cell in column if cell] for column in zip(*rows[1:], strict=True)]
        self.initial = {name: int(value) for name, value in re.findall(r"([\w:]+)\s*=\s*(\d+)", initial)}
        accesses = re.findall(r"\b(?:st|red)\.\S+ (\w+)|\b(?:ld|atom)\.\S+ \w+\s*,\s*(\w+)", code)
        self.locations = list(dict.fromkeys(stored or loaded for stored, loaded in accesses))
        self.has_plain_access = ".weak" in code

    def ptx(self):
        lines = [".reg .b32 %r<32>, %place, %t; .reg .b64 %m, %o; .reg .pred %p;"]
        lines += ["ld.param.u64 %m, [memory]; ld.param.u64 %o, [registers];"]
        lines += ["mov.u32 %place, %ctaid.x; mov.u32 %t, %tid.x; mad.lo.u32 %place, %place, 1024, %t;"]
        for number, block in enumerate(self.blocks):
            place = block * 1024 + 32 * self.blocks[:number].count(block)
            lines.append(f"setp.eq.u32 %p, %place, {place}; @%p bra P{number};")
        lines.append("ret;")
        for number, thread in enumerate(self.threads):
            lines.append(f"P{number}:")
            lines += [f"mov.u32 %r{r}, {self.initial.get(f'P{number}:r{r}', 0)};" for r in range(REGISTERS)]
            lines += [self._instruction(each, number) for each in thread]
            lines += [f"st.global.u32 [%o+{4 * (number * REGISTERS + r)}], %r{r};" for r in range(REGISTERS)]
            lines.append("ret;")
        head = ".version 7.5\n.target sm_75\n.address_size 64\n"
        head += ".entry k(.param .u64 memory, .param .u64 registers)"
        return head + "\n{\n" + "\n".join(lines) + "\n}\n"

    def _instruction(self, text, thread):
        if text.endswith(":"):
            return f"T{thread}{text}"
        opcode, *operands = re.split(r"[\s,]+", text)
        spelled = [self._operand(each, thread) for each in operands]
        if opcode == "goto":
            return f"bra {spelled[0]};"
        if opcode in ("beq", "bne"):
            return f"setp.{opcode[1:]}.u32 %p, {spelled[0]}, {spelled[1]}; @%p bra {spelled[2]};"
        if opcode == "bar.cta.sync":
            peers = (
                each
                for each, block in zip(self.threads, self.blocks, strict=True)
                if block == self.blocks[thread]
            )
            return f"barrier.sync {spelled[0]}, {32 * sum(text in each for each in peers)};"
        if opcode.endswith(".sub"):
            opcode, spelled[-1] = opcode.replace(".sub", ".add"), f"-{spelled[-1]}"
        opcode = "mov" if opcode == "ld" else opcode.replace("red.acq_rel", "atom.acq_rel")
        spelled = ["%t", *spelled] if text.startswith("red.acq_rel") else spelled
        suffix = "" if opcode.startswith("fence") else ".b32" if opcode.endswith(("cas", "exch")) else ".u32"
        return f"{opcode}{suffix} {', '.join(spelled)};"

    def _operand(self, word, thread):
        if word in self.locations:
            return f"[%m+{4 * self.locations.index(word)}]"
        return (
            f"%{word}"
            if re.fullmatch(r"r\d+", word)
            else f"T{thread}{word}"
            if word.startswith("LC")
            else word
        )

    def runs(self):
        memory = np.array([self.initial.get(name, 0) for name in self.locations] or [0], "u4").tobytes()
        block = 32 * max(Counter(self.blocks).values())
        start = Start(
            "k", (max(self.blocks) + 1, 1, 1), (block, 1, 1), [Pointer("memory"), Pointer("registers")]
        )
        ptx = self.ptx()
        for seed in (None, *range(SEEDS)):
            request = Simulate(
                ptx=ptx,
                card=Card(name="sm_75", multiprocessors=8, lockstep=False),
                buffers=[
                    Buffer("memory", len(memory), memory),
                    Buffer("registers", 4 * REGISTERS * len(self.threads)),
                ],
                steps=[start, Read("memory"), Read("registers")],
                resident_blocks=[8],
                files={"k.ptx": "k.ptx"},
                schedules=Schedules(seed=seed, count=1 if seed is not None else 2),
                timeout=1,
            )
            yield simulator_plan.run(request, CancelToken())

    def holds(self, reads):
        memory, registers = (np.frombuffer(data, "u4") for data in reads)

        def value(name):
            if name[1]:
                return str(registers[int(name[1]) * REGISTERS + int(name[2])])
            return str(
                memory[self.locations.index(name[0])] if name[0] in self.locations else self.initial[name[0]]
            )

        text = re.sub(r"P?(\d+) *: *r(\d+)|[A-Za-z]\w*", value, self.condition)
        text = (
            re.sub(r"(?<![=!])=(?!=)", "==", text)
            .replace("/\\", " and ")
            .replace("\\/", " or ")
            .replace("~", " not ")
        )
        return eval(f"({text})")  # Only numbers and operators are left in it.


def judge_outcome(test, is_valid):
    """`is_valid` is the recorded answer to the test's own question."""
    runs = list(test.runs())
    if stopped := next((run for run in runs if run.ending == "unsupported"), None):
        return f"not run: {stopped.findings[0].message}"
    looked_for = test.quantifier != "forall"
    is_seen = any(
        test.holds(reads) == looked_for for run in runs for reads in (run.reads, *run.other_reads) if reads
    )
    if is_valid != (test.quantifier == "exists"):
        return "WRONG: a forbidden outcome was seen" if is_seen else "forbidden, and never seen"
    if is_seen:
        return "allowed, and seen"
    if any(each.code == "data-race" for run in runs for each in run.findings):
        return "allowed and not seen, and a race was reported"
    return "allowed and not seen, " + ("with NO RACE" if test.has_plain_access else "and all atomic")


def judge_ending(test, always_ends):
    hangs = any(run.ending == "deadlocked" for run in test.runs())
    if always_ends:
        return (
            "WRONG: called deadlocked, and always ends"
            if hangs
            else "always ends, and no deadlock was reported"
        )
    return "can hang, and a deadlock was reported" if hangs else "can hang, and NO DEADLOCK was reported"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path)
    checkout, verdicts = parser.parse_args().checkout, Counter()
    for kind, judge in (("", judge_outcome), ("Liveness-", judge_ending)):
        for line in (checkout / ANSWERS.format(kind)).read_text().split():
            name, answer = line.split(",")
            text = (checkout / name).read_text()
            is_left_out = LEFT_OUT.search(text.partition("\n{")[2])
            verdict = f"left out of {kind}outcomes" if is_left_out else judge(Litmus(text), answer == "1")
            verdicts[verdict] += 1
            if re.search("[A-Z]{4}|not run", verdict):
                print(f"{name}: {verdict}")
    for verdict, count in sorted(verdicts.items()):
        print(f"{count:4} {verdict}")


if __name__ == "__main__":
    main()
