"""From a folder of labelled clouds to a model file.

`data` finds what there is to learn, `config` makes a config of that, and `run` trains any such
config in a run `folder`. `command` does the three in turn. The last two steps load mmdet3d.

To adapt a model, `adaptation` matches its classes with the data's, `adapting_config` has it
rehearse what it knows, and `changes` scores it before and after.
"""
