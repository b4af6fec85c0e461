import pandas as pd
import pytest

from pgmpy_brain.imaging import anatomy, bilateral_sums
from pgmpy_brain.imaging.anatomy import NO_SIZE, NOT_BRAIN, NOT_TISSUE, RELATIVE, WHOLE_HEAD, read_header


@pytest.mark.parametrize(
    ("name", "side", "measure"),
    [
        ("Left-Accumbens-area", -1, "volume"),
        ("Right.Thalamus.Proper", 1, "volume"),
        ("CC_Central", 0, "volume"),
        ("Brain-Stem /4th Ventricle", 0, "volume"),
        ("left cerebral white matter", -1, "volume"),
        ("lh_entorhinal_area", -1, "area"),
        ("rh_G&S_cingul-Ant_thickness", 1, "thickness"),
        ("lh_7Networks_LH_Vis_1_volume", -1, "volume"),
        ("ctx-rh-insula", 1, "volume"),
        ("Lhippo", -1, "volume"),
        ("R_bankssts_surfavg", 1, "area"),
        ("L_insula_thickavg", -1, "thickness"),
        ("R_Puta", 1, "volume"),
        ("BrStem", 0, "volume"),
        ("lHip", -1, "volume"),
        ("rCbr+Mot", 1, "volume"),
        ("Left Ent entorhinal area", -1, "volume"),
        ("TL hippocampus R", 1, "volume"),
        ("lingual", 0, "volume"),
        ("llingual", -1, "thickness"),
        ("rinsula_area", 1, "area"),
        ("lG_and_S_paracentral_thickness", -1, "thickness"),
        ("Entorhinal area right volume cm3", 1, "volume"),
        ("Sup. frontal gyrus left thickness mm", -1, "thickness"),
        ("Cerebelum L GM cm3", -1, "volume"),
        ("left_GC-ML-DG-head", -1, "volume"),
    ],
)
def test_headers_of_regions(name, side, measure):
    header = read_header(name)
    assert header.structure
    assert (header.side, header.measure, header.reason) == (side, measure, None)


@pytest.mark.parametrize(
    ("reason", "names"),
    [
        (WHOLE_HEAD, "eTIV;ICV (ml);lhCortexVol;lh_MeanThickness_thickness;rh_WhiteSurfArea_area;LThickness;RSurfArea"),
        (WHOLE_HEAD, "Cerebrum WM left volume cm3;Grey Matter (GM) volume cm3;Tissue Brain cm3;TotalGrayVol"),
        (NOT_TISSUE, "3rd-Ventricle;Left-Inf-Lat-Vent;LLatVent;lInfLatVen;r3thVen;left_hippocampal-fissure;lHip_Vcsf"),
        (NOT_TISSUE, "External CSF volume cm3;rh_unknown_thickness;Optic-Chiasm"),
        (RELATIVE, "Hippocampus left volume %;Amygdala volume asymmetry;Cuneus total thickness norm.;Tissue IC %"),
        (NO_SIZE, "lh_insula_meancurv;lh_insula_thicknessstd;linsula_gyrification"),
        (NOT_BRAIN, "M/F;Age;MMSE;Scale factor"),
        (None, "grip;hip;rent;lateral;Left-grip;temporal_orientation;hippocampal_sclerosis;frontal_release;7;%;"),
    ],
)
def test_headers_of_anything_else(reason, names):
    for name in names.split(";"):
        header = read_header(name)
        assert (header.reason, header.structure in (None, anatomy.INTRACRANIAL)) == (reason, True), name


def test_intracranial_volume_under_each_programs_name():
    names = "ICV;TIV;IntraCranialVol;EstimatedTotalIntraCranialVol;total intracranial;Tissue IC cm3"
    assert all(map(anatomy.is_intracranial, [*names.split(";"), "Intracranial Cavity (IC) volume cm3"]))
    assert not any(map(anatomy.is_intracranial, ["Intracranial Cavity (IC) volume %", "BrainSegVol-to-eTIV"]))


def test_every_name_in_the_data_is_read_as_a_region():
    for group in anatomy._DATA["regions"]:
        for name in [*group.get("names", ()), *(f"l{short}" for short in group.get("abbreviations", ()))]:
            assert read_header(name).structure and not read_header(name).reason, name


def test_sides_are_summed_but_thicknesses_averaged():
    names = ["Lhippo", "Rhippo", "lh_insula_area", "rh_insula_area", "lh_insula_thickness", "rh_insula_thickness"]
    joined = bilateral_sums(pd.DataFrame([[1, 2, 10, 20, 2, 3]], columns=names))
    assert joined.iloc[0].to_dict() == {"hippo": 3, "insula_area": 30, "insula_thickness": 2.5}
