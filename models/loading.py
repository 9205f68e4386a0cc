"""Loading a network for a task."""

import importlib

from gazelock.models.catalog import module_name, require_weights
from gazelock.models.devices import pick_device
from gazelock.models.network import NetworkObserver
from gazelock.models.spec import NetworkSpec
from gazelock.models.user_model import load_user_model
from gazelock.paradigms.paradigm import Task


def load_network(spec: NetworkSpec, task: Task, device: str = "cpu") -> NetworkObserver:
    if spec.is_users_code:
        observer = load_user_model(spec, task, pick_device(device))
    else:
        weights = require_weights(spec, task)
        module = importlib.import_module(f"gazelock.models.{module_name(spec.network)}")
        observer = module.load(task, weights, pick_device(device))
    about = observer.description
    lattice = (
        about.lattice
        if spec.noise_sd is None
        else about.lattice.model_copy(update={"noise_sd": spec.noise_sd})
    )
    observer.description = about.model_copy(
        update={"name": spec.name, "instance": spec.instance, "lattice": lattice}
    )
    return observer
