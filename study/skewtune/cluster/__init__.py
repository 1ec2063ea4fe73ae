"""Studies as jobs on a Ray cluster.

The submitting machine plans the study, and sends the plan with skewtune's own code. The job's
driver runs it in a folder on the head, and copies each record to storage.
"""
