"""The sources that a methods paragraph may cite. A report lists those that its own paragraph names."""

_REFERENCES = {
    "Ankan and Textor 2024": "Ankan A, Textor J (2024). pgmpy: a Python toolkit for Bayesian networks. Journal of "
    "Machine Learning Research 25(265), 1-8.",
    "Avants et al. 2008": "Avants BB, Epstein CL, Grossman M, Gee JC (2008). Symmetric diffeomorphic image "
    "registration with cross-correlation. Medical Image Analysis 12, 26-41.",
    "Chen and Herskovits 2015": "Chen R, Herskovits EH (2015). Examining the multifactorial nature of a cognitive "
    "process using Bayesian brain-behavior modeling. Computerized Medical Imaging and Graphics 41, 117-125.",
    "Cooper and Herskovits 1992": "Cooper GF, Herskovits E (1992). A Bayesian method for the induction of "
    "probabilistic networks from data. Machine Learning 9, 309-347.",
    "Davatzikos et al. 2001": "Davatzikos C, Genc A, Xu D, Resnick SM (2001). Voxel-based morphometry using the "
    "RAVENS maps: methods and validation using simulated longitudinal atrophy. NeuroImage 14, 1361-1369.",
    "Fonov et al. 2011": "Fonov V, Evans AC, Botteron K, Almli CR, McKinstry RC, Collins DL (2011). Unbiased average "
    "age-appropriate atlases for pediatric studies. NeuroImage 54, 313-327.",
    "Freedman and Lane 1983": "Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance "
    "levels. Journal of Business and Economic Statistics 1, 292-298.",
    "Heckerman et al. 1995": "Heckerman D, Geiger D, Chickering DM (1995). Learning Bayesian networks: the "
    "combination of knowledge and statistical data. Machine Learning 20, 197-243.",
    "Hoff 2007": "Hoff PD (2007). Extending the rank likelihood for semiparametric copula estimation. Annals of "
    "Applied Statistics 1, 265-283.",
    "Kontos et al. 2004": "Kontos D, Megalooikonomou V, Pokrajac D, Lazarevic A, Obradovic Z, Boyko OB, Ford J, "
    "Makedon F, Saykin AJ (2004). Extraction of discriminative functional MRI activation patterns and an application "
    "to Alzheimer's disease. MICCAI 2004, 727-735.",
    "Kuipers and Moffa 2017": "Kuipers J, Moffa G (2017). Partition MCMC for inference on acyclic digraphs. Journal "
    "of the American Statistical Association 112, 282-299.",
    "MacKinnon and White 1985": "MacKinnon JG, White H (1985). Some heteroskedasticity-consistent covariance matrix "
    "estimators with improved finite sample properties. Journal of Econometrics 29, 305-325.",
    "Westfall and Young 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing. Wiley.",
    "Zellner 1986": "Zellner A (1986). On assessing prior distributions and Bayesian regression analysis with "
    "g-prior distributions. In Bayesian Inference and Decision Techniques, 233-243. North-Holland.",
}


def cited(text: str) -> list[str]:
    """List the sources that a text cites by author and year."""
    return [reference for citation, reference in _REFERENCES.items() if citation in text]
