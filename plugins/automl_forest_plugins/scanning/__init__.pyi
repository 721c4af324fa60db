from .estimator import MultiGrainedScanning as MultiGrainedScanning
