from .options import Device, Method, Out, Precision, Profile, Resume, StudyFile
from .running import run_fit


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
    run_fit(study, out, device=device, precision=precision, method=method, resume=resume, profile=profile)
