"""A BERT small enough to be made on the spot."""

import string

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from tests.helpers import GOLD, load


def save_tiny_bert(folder, labels=None, width=48, records=300, **sizes):
    words = sorted({token for record in load(GOLD)[:records] for token in record["tokens"] if len(token) > 1})
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        *string.ascii_letters,
        *".,?",
        *(f"##{c}" for c in string.ascii_lowercase),
        *words,
    ]
    backend = Tokenizer(models.WordPiece({piece: number for number, piece in enumerate(pieces)}, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=False)
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special = {"unk_token": "[UNK]", "pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special).save_pretrained(folder)
    small = {
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": width,
        "max_position_embeddings": 34,
    }
    config = transformers.BertConfig(vocab_size=len(pieces), hidden_size=width, **small | sizes)
    torch.manual_seed(0)
    if labels:
        config.id2label = dict(enumerate(labels))
    (transformers.BertForTokenClassification if labels else transformers.BertModel)(config).save_pretrained(folder)
    return str(folder)
