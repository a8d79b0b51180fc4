"""Samples text from DistilGPT2, with a seed for each request, and times the sampler.

The weights are `distilbert/distilgpt2`, from the Hugging Face hub.
"""

import statistics
from time import perf_counter
from typing import Any

import laneops
import torch
import transformers

MODEL, PROMPT, SEEDS = "distilbert/distilgpt2", "The lighthouse keeper opened the door and", [1, 2]


@torch.inference_mode()
def main() -> None:
    torch.set_num_threads(1)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(MODEL)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    text = tokens = tokenizer([PROMPT] * len(SEEDS), return_tensors="pt").input_ids
    generators, cache, times = [laneops.Generator(seed) for seed in SEEDS], None, []
    for _ in range(20):
        step = model(tokens, past_key_values=cache)
        weights, cache = (step.logits[:, -1] / 0.7).softmax(1), step.past_key_values
        start = perf_counter()
        tokens = laneops.multinomial(weights, generator=generators)
        middle = perf_counter()
        torch.multinomial(weights, 1)
        times.append((middle - start, perf_counter() - middle))
        text = laneops.cat([text, tokens], 1)
    print(*tokenizer.batch_decode(text), sep="\n")
    ours, theirs = (1e6 * statistics.median(side) for side in zip(*times, strict=True))
    print(f"A step of the sampler: laneops {ours:.0f} us, torch.multinomial {theirs:.0f} us")


if __name__ == "__main__":
    main()
