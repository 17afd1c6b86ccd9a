"""Kkma's part-of-speech tags. Saved models index this tuple, so it may only grow at its end."""

TAGS = (
    "[PAD]",
    *("NNG", "NNP", "NNB", "NNM", "NR", "NP"),
    *("VV", "VA", "VXV", "VXA", "VCP", "VCN"),
    *("MDN", "MDT", "MAG", "MAC", "IC"),
    *("JKS", "JKC", "JKG", "JKO", "JKM", "JKI", "JKQ", "JX", "JC"),
    *("EPH", "EPT", "EPP", "EFN", "EFQ", "EFO", "EFA", "EFI", "EFR"),
    *("ECE", "ECD", "ECS", "ETN", "ETD"),
    *("XPN", "XPV", "XSN", "XSV", "XSA", "XSM", "XSO", "XR"),
    *("SY", "SF", "SP", "SS", "SE", "SO", "SW"),
    *("UN", "UV", "UE", "OL", "OH", "ON", "EMO"),
)
UNKNOWN_TAG = "UN"
_TAG_IDS = {tag: index for index, tag in enumerate(TAGS)}


def tag_id(tag: str) -> int:
    """Where Kkma cannot decide it lists several tags with commas; the first one counts."""
    return _TAG_IDS.get(tag.partition(",")[0], _TAG_IDS[UNKNOWN_TAG])
