from .options import Device, Method, Out, Precision, Profile, Resume, StudyFile
from .running import open_with, run_study


def fit(
    study: StudyFile,
    out: Out = None,
    method: Method = None,
    resume: Resume = False,
    profile: Profile = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Fit any parameters of a model to measurements."""
    run_study("fit", open_with(study, precision, method), out, device, resume=resume, profile=profile)
