# An OpenAI model on Azure. Fill in your resource and deployment. Run it with decoding=reasoning.
provider: openai                                # or openai_responses
dialect: azure
id: my-deployment                               # the deployment's name, not the model's
base_url: https://my-resource.openai.azure.com
api_version: null                               # the v1 API; or a date, as "2025-04-01-preview"
api_key_env: AZURE_OPENAI_API_KEY               # read from the environment or .env
access: official_direct
family: gpt                                     # to notice a judge from the same family
doc_url: https://learn.microsoft.com/azure/ai-services/openai/reference
# price: {input_per_million: ..., output_per_million: ...}  # US dollars; a budget needs it
