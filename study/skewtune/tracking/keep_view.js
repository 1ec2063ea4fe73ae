// Keeps a study's view through Back and a reload. `skewtune ui` adds this to MLflow's page.
//
// MLflow applies a linked view once, and then writes its search into the URL. From such a URL it
// takes the search alone, and the charts and columns from the user's own view in localStorage.
// So this copies the linked view there, as MLflow's button "Override saved view" does.
function keepView(experiment, firstKey) {
  const ownView = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
  const lastCopy = `skewtune-view-${experiment}`;
  const readLastCopy = () => JSON.parse(localStorage.getItem(lastCopy));

  function linkedKey() {
    const key = new URLSearchParams(location.hash.split("?")[1]).get("viewStateShareKey");
    return key?.startsWith(firstKey) ? key : null;
  }

  function savedState(key) {
    // Synchronous, because MLflow reads localStorage as soon as this script returns.
    const request = new XMLHttpRequest();
    request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${experiment}`, false);
    request.send();
    const { tags } = JSON.parse(request.responseText).experiment;
    const tag = tags.find((each) => each.key === `mlflow.sharedViewState.${key}`);
    return tag && JSON.parse(tag.value).state;
  }

  // Returns whether another view had to make way. What a user changed in the same view stays.
  function copy(key) {
    const state = savedState(key) ?? savedState(firstKey);
    const before = readLastCopy();
    if (!state || state === before?.state) return false;
    localStorage.setItem(ownView, state);
    localStorage.setItem(lastCopy, JSON.stringify({ key, state }));
    return before !== null;
  }

  function arrive() {
    const key = linkedKey();
    if (!copy(key ?? readLastCopy()?.key ?? firstKey) || !key) return;
    // The URL's search may be of the other view. Without it, MLflow applies the linked one anew.
    const [path, query] = location.hash.split("?");
    const kept = ["workflowType", "compareRunsMode", "viewStateShareKey"];
    const rest = [...new URLSearchParams(query)].filter(([name]) => kept.includes(name));
    history.replaceState(history.state, "", `${path}?${new URLSearchParams(rest)}`);
  }

  // Otherwise the first click leads to MLflow's GenAI pages, whose menu has no model registry.
  if (!localStorage.getItem("mlflow.workflowType_v1")) {
    localStorage.setItem("mlflow.workflowType_v1", JSON.stringify("machine_learning"));
  }

  const pushState = history.pushState.bind(history);
  history.pushState = (...given) => {
    pushState(...given);
    const key = linkedKey();
    if (key && key !== readLastCopy()?.key) copy(key);
  };
  addEventListener("popstate", () => linkedKey() && arrive());
  arrive();
}
