"""A catalogue of stuck states, and of a few healthy ones that look like them.

Each is a function that builds the state in a Server and returns the target as it is typed, such
as "pvc data -n shop". Its screens are in tests/golden/.
"""

import inspect

from support.stuck import (
    admission,
    containers,
    deletions,
    drains,
    finalizers,
    helm,
    namespaces,
    storage,
    workloads,
)

# Every public function of these modules, by a name such as "storage/claim_in_use".
STATES = {
    f"{module.__name__.rpartition('.')[2]}/{name}": function
    for module in (
        admission,
        containers,
        deletions,
        drains,
        finalizers,
        helm,
        namespaces,
        storage,
        workloads,
    )
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
