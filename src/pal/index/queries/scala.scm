(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @container
(object_definition name: (_) @name) @container
(trait_definition name: (_) @name) @container
