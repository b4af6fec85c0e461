"""What a column's name says it measures. A spreadsheet of volumes also holds ages, scores, totals and ventricles."""

import re
from collections.abc import Hashable

WHOLE_HEAD, NOT_TISSUE, NOT_BRAIN = "a measure of the whole head", "not brain tissue", "not a measure of the brain"
# These are matched against a name in lower case, without its punctuation.
_INTRACRANIAL = re.compile(r"(e?tiv|[est]?icv|(estimated)?(total)?intracranial)(vol(ume)?)?(mm3|ml|cc|cm3)?")
_REASONS = {
    NOT_TISSUE: re.compile(
        r"ventricle|^ventric|latvent|csf|cerebrospinal|choroid(?!al)|vessel|hypointens|hyperintens|wmh|lesion|unknown"
        r"|hippocampalfissure|chiasm|unsegmented|background"
    ),
    WHOLE_HEAD: re.compile(
        r"^(brain(seg|mask|vol)|mask|supratentorial|subcortgray|total(gr[ae]y|white|brain|[gw]m))|^(nwbv|asf|tbv)$"
        r"|^([lr]h)?(cortex|(cerebral|cortical)whitematter)vol$|surfaceholes|meanthickness|whitesurfarea|wholebrain"
    ),
    NOT_BRAIN: re.compile(
        r"^(age|sex|gender|mf|hand(edness)?|educ(ation)?|ses|site|scanner|group|dx|diagnosis|visit|session|delay|bmi"
        r"|height|weight|iq|mmse|moca|cdr|apoe4?)$|^age(at|in|y)|score|battery"
    ),
}
_STRUCTURE = re.compile(
    r"hippocamp|amygdal|thalam|caudate|putamen|pallid|accumbens|striat|ventraldc|dienceph|brainstem|midbrain|pons"
    r"|medulla|nigra|cerebell|cerebral|verm[ia]|cortex|cortic|gyr(us|i)|sulc|lob(e|ule)|nucle|callos|whitematter|fornix"
    r"|gr[ae]ymatter|forebrain|frontal|temporal|parietal|occipital|central|cingul|insula|cuneus|fusiform|lingual|rhinal"
    r"|calcarine|angular|supramarginal|opercul|orbital|bankssts|subicul|dentate|heschl|rectus|olfactory|suppmotor"
    r"|rolandic|claustr|^cc(mid)?(anterior|posterior)|^(roi|region|parcel|label)\d"
)
_FREESURFER = re.compile(r"([lr]h|ctx|wm)[-_].+|(Left|Right)-.+|.+_(volume|thickness|area)")


def _letters(name: Hashable) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def is_intracranial(name: Hashable) -> bool:
    """Say whether a name is one of those for intracranial volume."""
    return _INTRACRANIAL.fullmatch(_letters(name)) is not None


def is_thickness(name: Hashable) -> bool:
    """Say whether a name is that of a cortical thickness, which does not grow with the head as a volume does."""
    return "thick" in _letters(name)


def is_structure(name: Hashable) -> bool:
    """Say whether a name holds a word of neuroanatomy, or has the form of FreeSurfer's."""
    return bool(_STRUCTURE.search(_letters(name)) or _FREESURFER.fullmatch(str(name)))


def why_not_atrophy(name: Hashable) -> str | None:
    """Give the reason, if its name shows one, why a small value would not be regional atrophy."""
    if is_intracranial(name):
        return WHOLE_HEAD
    return next((reason for reason, pattern in _REASONS.items() if pattern.search(_letters(name))), None)
