from .lesions import lesion_masks as lesion_masks
from .lesions import parcellation as parcellation
from .maps import activation_maps as activation_maps
from .networks import Study as Study
from .networks import dice as dice
from .networks import network as network
from .networks import study as study
from .stroke_study import strokes as strokes
