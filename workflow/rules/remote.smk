from werflow.plan.remote import upload_inputs


# The results, sent to the bucket that the config's `upload` names.
use rule step as upload with:
    input:
        upload_inputs(flow.inputs("upload")),
    output:
        **flow.outputs("upload"),
    log:
        flow.log("upload"),
