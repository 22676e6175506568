"""The token ids that mean the same in every language."""

PAD = 0
UNKNOWN = 1  # SentencePiece requires it; with byte fallback no text ever maps to it
END = 2  # closes a sentence, and so is also the decoder's input at the start of the next
PLACEHOLDERS = range(3, 15)  # each stands for a span of text that is copied, not translated
NEVER = -1e9  # the logit of an id that must not be chosen
